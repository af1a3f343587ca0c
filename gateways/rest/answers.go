package rest

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"forgegate/gateways/apijson"
	pb "forgegate/proto/forgegate/v1"
)

func writeAnswer(w http.ResponseWriter, answer proto.Message) {
	w.Header().Set("Content-Type", "application/json")
	if result, ok := answer.(*pb.WriteResult); ok && result.GetStatus() == "held" {
		w.WriteHeader(http.StatusAccepted)
	}
	_, _ = w.Write(append(apijson.Append(nil, answer), '\n'))
}

// errorBody is the JSON form of every error.
type errorBody struct {
	Code       string            `json:"code"`
	Message    string            `json:"message"`
	Violations []json.RawMessage `json:"violations"`
}

func writeRoutingError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	kind := codes.NotFound
	if httpStatus == http.StatusMethodNotAllowed {
		kind = codes.Unimplemented
	}
	writeError(w, httpStatus, status.Newf(kind, "there is no route %s %.200s; /openapi.json lists the routes", r.Method, r.URL.EscapedPath()))
}

func writeError(w http.ResponseWriter, httpStatus int, s *status.Status) {
	body := errorBody{
		Code:       code.Code(s.Proto().GetCode()).String(),
		Message:    s.Message(),
		Violations: []json.RawMessage{},
	}
	for _, detail := range s.Details() {
		refusal, _ := detail.(*pb.Refusal)
		for _, violation := range refusal.GetViolations() {
			body.Violations = append(body.Violations, apijson.Append(nil, violation))
		}
	}
	if httpStatus == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="forgegate"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body)
}
