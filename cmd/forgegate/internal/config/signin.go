package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"forgegate/services/gate"
)

// signInSettings are the settings whose names begin with "signin-".
type signInSettings struct {
	gate.SignIn
	clients []listedClient
}

// listedClient is an entry of `signin-clients`.
type listedClient struct {
	gate.SignInClient
	secretEnv string
}

// AddSignInFlags gives a command flags for the sign-in settings that are not secret.
func (s *Settings) AddSignInFlags(flags *pflag.FlagSet) { s.signIn.addFlags(flags) }

func (s *signInSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.ClientID, "signin-client-id", "", "the `ID` of the gate's OAuth application on the forge; its secret is FORGEGATE_SIGNIN_CLIENT_SECRET")
	flags.StringVar(&s.Forge, "signin-forge", "", "the `NAME` of the forge at which people sign in, if there are several")
	flags.Var(NewList(&s.Allow), "signin-allow", "a `LIST` of who may sign in: LOGIN, ORG or ORG/TEAM")
	flags.Var(NewList(&s.Teams), "signin-teams", "a `LIST` of ORG/TEAM=TEAM, to set people's team in the gate")
	flags.Var(NewList(&s.Resources), "signin-resources", "a `LIST` of the MCP endpoints' public URLs (default: PUBLIC_URL/mcp)")
	flags.BoolVar(&s.UseGateToken, "signin-use-gate-token", false, "let people who sign in use the gate's forge token, not their own")
	Path(flags, &s.KeyFile, "signin-key-file", "a `FILE` with the key that encrypts people's forge tokens; or set FORGEGATE_SIGNIN_KEY")
}

// addSettings lets the environment and the file set them for every command, since `approvals approve` needs them too.
func (s *signInSettings) addSettings(all *pflag.FlagSet) {
	if all.Lookup("signin-client-id") == nil {
		s.addFlags(all)
	}
	all.StringVar((*string)(&s.ClientSecret), "signin-client-secret", "", "")
	all.StringVar((*string)(&s.Key), "signin-key", "", "")
}

// bringsTokens reports whether people bring their own forge tokens, so that the gate needs none.
func (s *signInSettings) bringsTokens() bool { return s.ClientID != "" && !s.UseGateToken }

func (s *signInSettings) config(forges Forges) (gate.SignIn, error) {
	cfg := s.SignIn
	if cfg.ClientID != "" && slices.Contains(forges.Files, dotenv) {
		return cfg, errors.New("sign-in sends secrets to the forge, so its address may not come from .env: set it in the environment, or under `forges` in forgegate.yaml")
	}
	for _, listed := range s.clients {
		listed.Secret = gate.Secret(getenv(listed.secretEnv))
		if listed.secretEnv != "" && listed.Secret == "" {
			return cfg, fmt.Errorf("the environment variable that secret-env names is not set: set it to the secret of the client %s", listed.ID)
		}
		cfg.Clients = append(cfg.Clients, listed.SignInClient)
	}
	return cfg, nil
}

func (f file) signInClients(list *yaml.Node) (clients []listedClient, err error) {
	if list.Kind != yaml.SequenceNode {
		return nil, f.errorf(list, `signin-clients must be a list, each entry beginning with "- id:"`)
	}
	for _, entry := range list.Content {
		var l listedClient
		fields := pflag.NewFlagSet("", pflag.ContinueOnError)
		fields.StringVar(&l.ID, "id", "", "")
		fields.StringVar(&l.Agent, "agent", "", "")
		fields.StringVar(&l.secretEnv, "secret-env", "", "")
		fields.Var(NewList(&l.RedirectURIs), "redirect-uris", "")
		if err := f.mapping(entry, fields); err != nil {
			return nil, err
		}
		clients = append(clients, l)
	}
	return clients, nil
}
