package codersim

import (
	"encoding/json"
	"fmt"
	"net/http"
)

const (
	jsonType = "application/json; charset=utf-8"
	htmlType = "text/html; charset=utf-8"
	textType = "text/plain; charset=utf-8"
)

// answer is a response without the headers that Coder's middleware adds.
type answer struct {
	status      int
	contentType string
	body        []byte
}

type object map[string]any

// problem is Coder's error body.
type problem struct {
	Message     string       `json:"message"`
	Detail      string       `json:"detail,omitempty"`
	Validations []validation `json:"validations,omitempty"`
}

type validation struct {
	Field  string `json:"field"`
	Detail string `json:"detail"`
}

var (
	noContent        = answer{status: http.StatusNoContent}
	methodNotAllowed = answer{status: http.StatusMethodNotAllowed}
	webApp           = answer{http.StatusOK, htmlType, []byte("<!doctype html>\n<html><title>Coder</title></html>\n")}
	routeNotFound    = refuse(http.StatusNotFound, "Route not found.", "")
	notFound         = refuse(http.StatusNotFound, "Resource not found or you do not have access to this resource", "")
	premiumOnly      = refuse(http.StatusForbidden, "AI Gateway is a Premium feature. Contact sales!", "")
	forbidden        = refuse(http.StatusForbidden, "Forbidden.", "You don't have permission to view this content. "+
		"If you believe this is a mistake, please contact your administrator or try signing in with "+
		"different credentials.")
	unknownToken   = signedOut("API key is invalid.")
	keyNameTaken   = invalid(http.StatusBadRequest, "Key name must be unique.", "A key with this name already exists.")
	invalidKeyName = invalid(http.StatusBadRequest, "Invalid key name.", "Must be 64 characters or fewer, "+
		"lowercase letters, numbers, and non-consecutive hyphens, cannot start or end with a hyphen.")
)

func encode(status int, value any) answer {
	body, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("codersim: encoding an answer: %w", err))
	}
	return answer{status, jsonType, append(body, '\n')}
}

func plain(status int, text string) answer { return answer{status, textType, []byte(text + "\n")} }

func refuse(status int, message, detail string) answer {
	return encode(status, problem{Message: message, Detail: detail})
}

// invalid refuses the request's name.
func invalid(status int, message, detail string) answer {
	return encode(status, problem{Message: message, Validations: []validation{{"name", detail}}})
}

func invalidJSON(err error) answer {
	return refuse(http.StatusBadRequest, "Request body must be valid JSON.", err.Error())
}

func signedOut(detail string) answer {
	return refuse(http.StatusUnauthorized,
		"You are signed out or your session has expired. Please sign in again to continue.", detail)
}

func tokenNameTaken(name string) answer {
	return invalid(http.StatusConflict, fmt.Sprintf("A token with name %q already exists.", name),
		"This value is already in use and should be unique.")
}

func rateLimited(limit int) answer {
	return refuse(http.StatusTooManyRequests,
		fmt.Sprintf("You've been rate limited for sending more than %d requests in %v.", limit, rateWindow), "")
}

func databaseFailure(call Call) answer {
	message, ok := map[Call]string{
		CreateKey: "Failed to create key. Please retry.",
		ListKeys:  "Failed to list keys.",
		DeleteKey: "Failed to delete key.",
		Handshake: "Failed to look up AI Gateway key.",
	}[call]
	if !ok {
		message = "An internal error occurred. Please try again or contact the system administrator."
	}
	return refuse(http.StatusInternalServerError, message, "")
}
