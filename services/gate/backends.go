package gate

import (
	"strings"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/forgejo"
	"forgegate/services/gate/internal/forge/github"
)

// openBackEnd returns the back end for cfg. It makes no request.
func openBackEnd(cfg forge.Config) (forge.Forge, error) {
	switch strings.ToLower(cfg.Kind) {
	case "forgejo", "gitea":
		return forgejo.Open(cfg)
	case "github":
		return github.Open(cfg)
	}
	return nil, fault.Invalid(`forge kind %q is not known: use "forgejo" (for Gitea too) or "github"`, cfg.Kind)
}
