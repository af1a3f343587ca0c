package forgejo

import (
	"strings"
	"testing"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge/forgetest"
)

// The figures include the stub's own work.
func BenchmarkIssue(b *testing.B) {
	body := `{"number":7,"title":"Login fails","state":"open","user":{"login":"ada"},"body":"` + strings.Repeat("text ", 200) +
		`","labels":[{"id":1,"name":"bug"}],"updated_at":"2026-01-01T10:00:00Z","created_at":"2026-01-01T10:00:00Z"}`
	s, _ := forgetest.Stub(b, Open, forgetest.Reply(200, body))
	b.Run("get", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			forgetest.Must(s.Issue(b.Context(), s.Target, 7))(b)
		}
	})
	b.Run("create", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			forgetest.Must(s.CreateIssue(b.Context(), s.Target, &pb.NewIssue{Title: "Login fails", Body: "text"}))(b)
		}
	})
}
