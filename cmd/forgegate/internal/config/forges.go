package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"forgegate/services/gate"
)

// Forges are the forges that a gate serves.
type Forges struct {
	All []gate.Forge
	// Scope is what FORGEJO_OWNER and FORGEJO_REPO_PREFIX name.
	Scope []string
	// Variables and Files are where the credentials came from.
	Variables, Files []string
}

// Forges returns the forges that the file lists, or else the one that the environment or .env names.
func (s *Settings) Forges() (Forges, error) {
	if len(s.forges) == 0 {
		return forgeFromVariables()
	}
	var forges Forges
	for _, listed := range s.forges {
		if listed.tokenEnv+listed.tokenFile+listed.appKeyFile == "" && s.signIn.bringsTokens() {
			forges.All = append(forges.All, listed.Forge)
		} else if err := forges.add(listed); err != nil {
			return Forges{}, fmt.Errorf("%s:%d: %w", s.File, listed.line, err)
		}
	}
	return forges, nil
}

// listedForge is an entry of `forges`. Its credential is read only by a command that needs it.
type listedForge struct {
	gate.Forge
	tokenEnv, tokenFile, appKeyFile string
	line                            int
}

func (f file) forges(list *yaml.Node) (forges []listedForge, err error) {
	if list.Kind != yaml.SequenceNode {
		return nil, f.errorf(list, `forges must be a list, each entry beginning with "- kind:"`)
	}
	for _, entry := range list.Content {
		l := listedForge{line: entry.Line}
		fields := pflag.NewFlagSet("", pflag.ContinueOnError)
		fields.StringVar(&l.Name, "name", "", "")
		fields.StringVar(&l.Kind, "kind", "", "")
		fields.StringVar(&l.URL, "url", "", "")
		fields.StringVar(&l.Owner, "owner", "", "")
		fields.StringVar(&l.tokenEnv, "token-env", "", "")
		Path(fields, &l.tokenFile, "token-file", "")
		fields.Int64Var(&l.AppID, "app-id", 0, "")
		Path(fields, &l.appKeyFile, "app-key-file", "")
		Path(fields, &l.CAFile, "ca-file", "")
		if err := f.mapping(entry, fields); err != nil {
			return nil, err
		}
		l.Kind = strings.ToLower(l.Kind)
		if l.Kind != "forgejo" && l.Kind != "gitea" && l.Kind != "github" {
			return nil, f.errorf(entry, "a forge's kind must be forgejo, gitea or github")
		}
		if source := cmp.Or(l.tokenEnv, l.tokenFile, l.appKeyFile); source != l.tokenEnv+l.tokenFile+l.appKeyFile {
			return nil, f.errorf(entry, "%v", errOneCredential)
		}
		if (l.AppID == 0) != (l.appKeyFile == "") {
			return nil, f.errorf(entry, "a GitHub App needs both app-id and app-key-file")
		}
		l.Name = cmp.Or(l.Name, l.Kind)
		forges = append(forges, l)
	}
	return forges, nil
}

var errOneCredential = errors.New("a forge needs exactly one of token-env, token-file and app-key-file")

func (f *Forges) add(l listedForge) error {
	if l.tokenEnv+l.tokenFile+l.appKeyFile == "" {
		return errOneCredential
	}
	secret := os.Getenv(l.tokenEnv)
	if name := cmp.Or(l.tokenFile, l.appKeyFile); name != "" {
		text, err := ReadFile(name)
		if err != nil {
			return err
		}
		secret, f.Files = text, append(f.Files, name)
		if strings.TrimSpace(secret) == "" {
			return fmt.Errorf("%s is empty: put the credential of forge %s in it", name, l.Name)
		}
	} else if strings.TrimSpace(secret) != "" {
		f.Variables = append(f.Variables, l.tokenEnv)
	} else {
		// The name is left out, since a token may have been pasted in its place.
		return fmt.Errorf("the environment variable that token-env names is not set: set it to the token of forge %s", l.Name)
	}
	if l.appKeyFile != "" {
		l.AppKey = gate.Secret(secret)
	} else {
		l.Token = gate.Secret(strings.TrimSpace(secret))
	}
	f.All = append(f.All, l.Forge)
	return nil
}
