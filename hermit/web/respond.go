package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// A refusal is an error with the status that it is answered with.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		status = http.StatusRequestEntityTooLarge
		err = fmt.Errorf("the request is over the limit of %d bytes", large.Limit)
	} else if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = writeStatus(w, status, struct {
		Error string `json:"error"`
	}{err.Error()})
}

func writeJSON[T any](w http.ResponseWriter, v T) error { return writeStatus(w, http.StatusOK, v) }

func writeStatus[T any](w http.ResponseWriter, status int, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // a client that has gone needs no error
	return nil
}

// readJSON refuses unknown fields, so that a misspelt one is not passed over.
func readJSON[T any](r *http.Request) (v T, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&v); errors.Is(err, io.EOF) {
		return v, refuse(http.StatusBadRequest, "the request has no body: send a JSON object")
	} else if err != nil {
		return v, refuse(http.StatusBadRequest, "the body is not the JSON that this route takes: %w", err)
	}
	return v, nil
}
