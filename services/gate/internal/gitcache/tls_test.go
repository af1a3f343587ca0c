package gitcache

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFetchTakesOnlyTLSSettingsFromTheSystemConfig(t *testing.T) {
	f, dir := onGit(t, files{"a": "1"}), t.TempDir()
	plain, err := url.Parse(f.remote.URL)
	require.NoError(t, err)
	forge := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: plain.Host})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-System") != "" {
			t.Error("git sent a header from the system config")
		}
		forge.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.remote.URL = server.URL + plain.Path
	t.Setenv("HOME", dir)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "")
	t.Setenv("GIT_CONFIG_SYSTEM", filepath.Join(dir, "gitconfig"))
	require.NoError(t, writeFiles(dir, files{
		"ca.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"company": "[http]\nsslCAInfo = ~/ca.pem\n",
	}))
	fetch := func(config string) error {
		require.NoError(t, writeFiles(dir, files{"gitconfig": config}))
		f.open(Options{Dir: t.TempDir()})
		// The gate's own requests trust the authority, as they do one in the system's store.
		f.cache.clients[""] = server.Client()
		v, err := f.cache.View(t.Context(), f.key, f.remote)
		if err == nil {
			v.Close()
		}
		return err
	}
	const trust = "sslCAInfo = ~/ca.pem\n"
	require.ErrorContains(t, fetch(""), "certificate")
	require.ErrorContains(t, fetch("[http]\nsslVerify = false\n"), "certificate")
	require.ErrorContains(t, fetch("[http \""+server.URL+"/other\"]\n"+trust), "certificate")
	require.ErrorContains(t, fetch("[http\n"), "cannot read its system config")
	require.NoError(t, fetch("[http \""+server.URL+"\"]\n"+trust))
	require.NoError(t, fetch("[include]\npath = company\n"))
	require.NoError(t, fetch("[http]\n"+trust+"extraHeader = X-System: 1\nproxy = "+f.remote.URL+"\n[url \""+server.URL+"/other/\"]\ninsteadOf = "+server.URL+"/\n"))
}
