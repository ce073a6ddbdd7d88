package cluster

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
)

// HangingWebhook serves, until ctx ends, a webhook that leaves each change unanswered, and counts those that it holds.
// A dry run fails at once, which shows when the API server has the webhook in force.
func HangingWebhook(ctx context.Context) (config registrationv1.WebhookClientConfig, held *atomic.Int64) {
	held = &atomic.Int64{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil && !*review.Request.DryRun {
			held.Add(1)
			<-ctx.Done()
		}
	}))
	context.AfterFunc(ctx, server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: ca}, held
}
