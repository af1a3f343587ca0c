package gitcache

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"forgegate/services/gate/internal/fault"
)

// tlsKeys matches, for all addresses or for one, the settings that say how git checks a certificate. Git for
// Windows keeps them in the system's config. None turns the check off, runs a program or changes where a request goes.
const tlsKeys = `^http\.(.*\.)?(sslbackend|sslcainfo|sslcapath|sslversion|sslcipherlist|schannelcheckrevoke|schannelusesslcainfo|proxysslcainfo|proxyauthmethod)$`

// configEntry is a key of git's config, and its value.
type configEntry struct{ key, value string }

// fetchEnv hands git the credential, where other users' processes cannot read it, and says whom to trust.
func (s *store) fetchEnv(ctx context.Context, from remote) (env []string, err error) {
	var config []configEntry
	if strings.HasPrefix(from.URL, "https:") {
		if config, err = s.systemTLS(ctx); err != nil {
			return nil, err
		}
	}
	if from.CAFile != "" {
		// Windows' own TLS ignores the file unless it is told otherwise.
		env, config = []string{"GIT_SSL_CAINFO=" + from.CAFile}, append(config, configEntry{"http.schannelUseSSLCAInfo", "true"})
	}
	config = append(config, configEntry{"http.extraHeader", "Authorization: " + string(from.Authorization)})
	for i, c := range config {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, c.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, c.value))
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(config))), nil
}

// systemTLS reads tlsKeys from the config that any other git on this machine would take for the system's.
func (s *store) systemTLS(ctx context.Context) (config []configEntry, err error) {
	// Without a repository, a damaged copy cannot pass for a bad config.
	env := []string{"GIT_DIR=/dev/null", "GIT_CONFIG_NOSYSTEM=" + cmp.Or(os.Getenv("GIT_CONFIG_NOSYSTEM"), "0")}
	err = s.try(ctx, call{
		args: []string{"config", "--null", "--type=path", "--get-regexp", tlsKeys},
		env:  append(env, ownEnv("GIT_CONFIG_SYSTEM", "HOME")...),
		read: records(0, func(record []byte) error {
			key, value, _ := strings.Cut(string(record), "\n")
			config = append(config, configEntry{key, value})
			return nil
		}),
	})
	if exited(err, 128) {
		return nil, fault.Conflict("git cannot read its system config where the gate runs: %v", err)
	}
	if exited(err, 1) { // It has none of the keys.
		return nil, nil
	}
	return config, err
}
