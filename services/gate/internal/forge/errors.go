package forge

import (
	"errors"
	"net/http"
)

// MovedError says that a repository has another name now. Redirects are never followed.
type MovedError struct {
	// To is the new "owner/name", if the forge told it. It may be outside the caller's scope.
	To string
}

func (*MovedError) Error() string { return "the repository was renamed or moved" }

// StatusError is a failure that the forge's API reported with an HTTP status.
type StatusError struct {
	Status int
	// Message is the forge's own explanation, with the token masked.
	Message string
	// Err is what the caller is told. It wraps a *fault.Error.
	Err error
}

func (e *StatusError) Error() string { return e.Err.Error() }
func (e *StatusError) Unwrap() error { return e.Err }

// Unauthorized reports whether the forge does not accept the credential at all.
func Unauthorized(err error) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Status == http.StatusUnauthorized
}

// Finished reports whether the forge has certainly stopped working on a failed request: it
// gave up (500) or never began (503). After a 502, a 504 or a broken connection it may still land.
func Finished(err error) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && (e.Status == http.StatusInternalServerError || e.Status == http.StatusServiceUnavailable)
}
