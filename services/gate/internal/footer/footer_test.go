package footer_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"forgegate/services/gate/internal/footer"
)

func FuzzAFooterComesOffWhole(f *testing.F) {
	mine := footer.Footer{Operation: "o1", Agent: "claude"}
	for _, seed := range []string{"", "\n\n", "text\r\n\r\n", "<!-- open", footer.Footer{Operation: "x", Agent: "codex"}.Sign("")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, found := footer.Cut(mine.Sign(text))
		require.Equal(t, text, got)
		require.Equal(t, mine, found)
	})
}
