package forge

import (
	"strings"

	"forgegate/services/gate/internal/fault"
)

// Open returns the back end for cfg. It makes no request.
func Open(cfg Config) (Forge, error) {
	switch strings.ToLower(cfg.Kind) {
	case "forgejo", "gitea":
		return openForgejo(cfg)
	case "github":
		return openGitHub(cfg)
	}
	return nil, fault.Invalid(`forge kind %q is not known: use "forgejo" (for Gitea too) or "github"`, cfg.Kind)
}
