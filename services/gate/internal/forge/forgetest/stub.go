package forgetest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"forgegate/services/gate/internal/forge"
)

// StubToken is the token of a Stub. It has characters that need escaping.
const StubToken = "s3cret+t0ken/value"

// Stub returns a back end whose forge is the handler, and a count of its requests.
func Stub(t testing.TB, open Opener, handler http.HandlerFunc) (*Subject, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return NewSubject(t, open, forge.Config{URL: server.URL, Token: StubToken}, "acme/app"), &requests
}

// Reply answers with a status, a body, and headers as name and value in turn.
func Reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}
