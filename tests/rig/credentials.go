package rig

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"forgegate/practice"
)

// CredentialKinds are GitHub's.
var CredentialKinds = []string{"classic", "fine-grained", "App"}

// A Credential is a token, or the id and key of an App.
type Credential struct {
	Token  string
	AppID  int64
	AppKey string
	// Login is the account that it acts as.
	Login string
}

var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// Credential makes one of a kind, with exactly the permissions that docs/forges.md lists for it, less those named.
func (p *PracticeServer) Credential(t testing.TB, kind string, without ...string) Credential {
	t.Helper()
	permissions := listedPermissions(t, kind)
	for _, name := range without {
		require.Contains(t, permissions, name)
		delete(permissions, name)
	}
	token := practice.Token{Login: "gate", Permissions: permissions}
	switch kind {
	case "App":
		key, err := appKey()
		require.NoError(t, err)
		p.SetApp(practice.App{ID: 7, Slug: "gate", Key: &key.PublicKey, Permissions: permissions})
		text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
		return Credential{AppID: 7, AppKey: string(text), Login: "gate[bot]"}
	case "classic":
		if token.Permissions = nil; permissions["workflows"] == "" {
			token.Scopes = "repo"
		}
	}
	return Credential{Token: p.AddToken(token), Login: token.Login}
}

var permissionRow = regexp.MustCompile(`(?m)^\| ([\w ]+) \| (read|write) \|(.*)`)

func listedPermissions(t testing.TB, kind string) practice.Permissions {
	manual, err := os.ReadFile(filepath.Join(Root(), "docs", "forges.md"))
	require.NoError(t, err)
	permissions := practice.Permissions{}
	for _, row := range permissionRow.FindAllStringSubmatch(string(manual), -1) {
		if kind == "App" || !strings.Contains(row[3], "An App only") {
			permissions[strings.NewReplacer("commit ", "", " ", "_").Replace(strings.ToLower(row[1]))] = row[2]
		}
	}
	return permissions
}
