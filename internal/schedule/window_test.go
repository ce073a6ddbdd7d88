package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
)

func TestWindowOpenings(t *testing.T) {
	// In 2030, Berlin's clocks skip 02:00 to 03:00 on 31 March, and repeat that hour on 27 October.
	for _, c := range []struct{ title, schedule, zone, at, want string }{
		{"a second early", "0 9 * * TUE", "UTC", "2030-01-01T08:59:59Z", "2030-01-01T09:00:00Z"},
		{"as it opens", "0 9 * * TUE", "UTC", "2030-01-01T09:00:00Z", "2030-01-01T09:00:00Z"},
		{"its last second", "0 9 * * TUE", "UTC", "2030-01-01T09:59:59Z", "2030-01-01T09:00:00Z"},
		{"as it closes", "0 9 * * TUE", "UTC", "2030-01-01T10:00:00Z", "2030-01-08T09:00:00Z"},
		{"across midnight", "30 23 * * *", "", "2030-01-02T00:15:00Z", "2030-01-01T23:30:00Z"},
		{"as typed", " 0  9\t* * mon-fri\n", " Asia/Kolkata ", "2030-01-05T00:00:00Z", "2030-01-07T03:30:00Z"},
		{"a descriptor", "@monthly", "UTC", "2030-01-02T00:00:00Z", "2030-02-01T00:00:00Z"},
		{"a leap day", "0 0 29 2 *", "UTC", "2030-01-01T00:00:00Z", "2032-02-29T00:00:00Z"},
		{"winter time", "0 9 * * *", "Europe/Berlin", "2030-03-30T00:00:00Z", "2030-03-30T08:00:00Z"},
		{"summer time", "0 9 * * *", "Europe/Berlin", "2030-03-30T12:00:00Z", "2030-03-31T07:00:00Z"},
		{"a skipped 02:30 is 03:30", "30 2 * * SUN", "Europe/Berlin", "2030-03-30T12:00:00Z", "2030-03-31T01:30:00Z"},
		{"and lasts its hour", "30 2 * * SUN", "Europe/Berlin", "2030-03-31T02:29:59Z", "2030-03-31T01:30:00Z"},
		{"also west of Greenwich", "30 2 * * SUN", "America/New_York", "2030-03-09T12:00:00Z", "2030-03-10T07:30:00Z"},
		{"a repeated time opens once", "30 2 * * *", "Europe/Berlin", "2030-10-26T12:00:00Z", "2030-10-27T01:30:00Z"},
		{
			"an hour is an hour as clocks go back", "30 1 * * *", "Europe/Berlin", "2030-10-27T00:30:00Z",
			"2030-10-28T00:30:00Z",
		},
		{"a skipped midnight", "0 9 * * MON", "America/Santiago", "2030-09-06T12:00:00Z", "2030-09-09T12:00:00Z"},
	} {
		w, err := parseWindow(&v1alpha1.CoderAIGatewayKeyRotationWindow{
			Schedule: c.schedule, TimeZone: c.zone, DurationSeconds: 3600,
		})
		if err != nil {
			t.Fatalf("%s: %v", c.title, err)
		}
		at, err := time.Parse(time.RFC3339, c.at)
		if err != nil {
			t.Fatal(err)
		}
		if got := w.opening(at).UTC().Format(time.RFC3339); got != c.want {
			t.Errorf("%s: got %s, want %s", c.title, got, c.want)
		}
	}
}

func TestAWindowOpensOnceOnEachOfItsDaysWhateverTheClocksDo(t *testing.T) {
	for _, zone := range []string{
		"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Asia/Beirut", "Australia/Lord_Howe",
		"Antarctica/Troll",
	} {
		for hour := range 24 {
			w, err := parseWindow(&v1alpha1.CoderAIGatewayKeyRotationWindow{
				Schedule: fmt.Sprintf("15 %d * * SUN", hour), TimeZone: zone, DurationSeconds: 60,
			})
			if err != nil {
				t.Fatal(err)
			}
			at := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
			for week := range 104 {
				want := time.Date(2030, 1, 6+7*week, hour, 15, 0, 0, time.UTC)
				at = w.opening(at.Add(w.duration))
				// The clocks of an hour or two ago say how far they have just jumped.
				jump := wallClock(at).Sub(wallClock(at.Add(-maxClockChange))) - maxClockChange
				if late := wallClock(at).Sub(want); late != 0 && (jump <= 0 || late != jump) {
					t.Fatalf("%s: the window of %s opens at %s", zone, want.Format(time.DateTime), at)
				}
			}
		}
	}
}

func TestABadWindowNamesItsField(t *testing.T) {
	for field, values := range map[string][]string{
		"schedule": {" ", "0 9 * *", "0 0 9 * * *", "60 9 * * *", "0 9 * * Tuesday", "0 0 30 2 *", "@every 1h",
			"TZ=UTC", "CRON_TZ=UTC 0 9 * * *", "*/0 * * * *", ", * * * *"},
		"timeZone": {"Berlin", "Local", "+01:00", "UTC+1", "../Europe/Berlin"},
	} {
		for _, value := range values {
			spec := v1alpha1.CoderAIGatewayKeyRotationWindow{Schedule: value}
			if field == "timeZone" {
				spec = v1alpha1.CoderAIGatewayKeyRotationWindow{Schedule: "0 9 * * *", TimeZone: value}
			}
			if _, err := parseWindow(&spec); err == nil || !strings.HasPrefix(err.Error(), field) {
				t.Errorf("%s %q: got %v", field, value, err)
			}
		}
	}
}
