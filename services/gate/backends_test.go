package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/forgetest"
)

func TestOpenRefusesBadConfig(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(notPEM, []byte("hello"), 0o600))
	for want, cfg := range map[string]forge.Config{
		"is not known":         {Kind: "gitlab", URL: "https://forge.example"},
		"not a web address":    {Kind: "forgejo", URL: "forge.example"},
		"write it as https://": {Kind: "forgejo", URL: "https://me:hunter2%zz@forge.example"},
		"user name or passw":   {Kind: "forgejo", URL: "https://me:hunter2@forge.example"},
		`"?" or "#"`:           {Kind: "github", URL: "https://forge.example/?token=hunter2"},
		"copy it again":        {Kind: "github", Token: "hunter2\nX-Evil: 1"},
		"cannot read the forg": {Kind: "github", CAFile: notPEM + ".missing"},
		"holds no certificate": {Kind: "github", CAFile: notPEM},
		"needs both its id":    {Kind: "github", AppID: 1},
		"not an RSA private":   {Kind: "github", AppID: 1, AppKey: "hunter2"},
		"only GitHub has Apps": {Kind: "forgejo", URL: "https://forge.example", AppID: 1},
	} {
		_, err := openBackEnd(cfg)
		forgetest.RequireFault(t, err, codes.InvalidArgument, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOpenAcceptsEachKindInAnyCase(t *testing.T) {
	for kind, web := range map[string]string{"GitHub": "https://forge.example/api/v1", "Forgejo": "https://forge.example", "gitea": "https://forge.example"} {
		// Only Forgejo's back end takes /api/v1 for the API's root.
		backEnd := forgetest.Must(openBackEnd(forge.Config{Kind: kind, URL: "https://forge.example/api/v1"}))(t)
		assert.Equal(t, web, backEnd.WebURL(), kind)
	}
}

// TestConformance runs the suite against a live forge (see docs/forges.md).
// Each back end's own tests run it against a local one.
func TestConformance(t *testing.T) {
	kind, name := os.Getenv("FORGEGATE_TEST_FORGE"), os.Getenv("FORGEGATE_TEST_REPO")
	if kind == "" {
		t.Skip("FORGEGATE_TEST_FORGE names no live forge")
	}
	require.Contains(t, name, "/", "set FORGEGATE_TEST_REPO to the owner/name of a scratch repository")
	s := forgetest.NewSubject(t, openBackEnd, forge.Config{
		Kind: kind, URL: os.Getenv("FORGEGATE_TEST_URL"),
		Token: forge.Credential(os.Getenv("FORGEGATE_TEST_TOKEN")), CAFile: os.Getenv("FORGEGATE_TEST_CA_FILE"),
	}, name)
	s.ResolvesThreads = strings.EqualFold(kind, "github")
	forgetest.RunConformance(t, s)
}
