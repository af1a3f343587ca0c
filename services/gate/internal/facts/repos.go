package facts

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

// In returns the world of the repository that a request names. It checks no scope, and has
// no credential until Authorize. An approved write goes to the repository that was shown,
// whatever its name means in this gate.
func (w *World) In(repo string) (*World, error) {
	if held := w.Call.Approved; held != nil {
		return w.At(store.RepoKey(held.Approval.GetRepoUrl()), held.Approval.GetRepo())
	}
	if masked := w.Mask(repo); masked != repo {
		return nil, fault.Invalid("repo %q is a secret, not a repository", masked)
	}
	name, err := names.ParseRepo(repo)
	if err != nil {
		return nil, err
	}
	host, err := w.sources.forgeNamed(name.Forge)
	if err != nil {
		return nil, err
	}
	if name.Owner == "" {
		name.Owner = host.Owner
	}
	if name.Owner == "" {
		return nil, fault.Invalid(`repo %q needs its owner, as in "acme/%s": the gate has no default owner`, repo, name.Name)
	}
	return w.enter(host, name), nil
}

// At is In for a repository's key. If several forges in the config have its address, each
// with its own credential and rules, the name under which it was shown says which is meant.
func (w *World) At(key store.RepoKey, shown string) (*World, error) {
	found := w.everywhereAt(key)
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(there *World) bool { return there.Name != shown })
	}
	if len(found) == 0 {
		return nil, fault.Conflict("this gate does not serve %s", key)
	}
	return found[0], nil
}

func (w *World) everywhereAt(key store.RepoKey) (found []*World) {
	for _, host := range w.sources.Forges {
		if name, ok := host.nameOf(key); ok {
			found = append(found, w.enter(host, name))
		}
	}
	return found
}

// Serving is At if this gate serves the repository to the caller, or else nil.
// Gates that share a store leave each other's holds and writes alone.
func (w *World) Serving(key store.RepoKey, shown string) *World {
	there, err := w.At(key, shown)
	if err != nil || !there.Rules.InScope() {
		return nil
	}
	return there
}

func (w *World) enter(host *Forge, name names.Repo) *World {
	there := &World{Call: w.Call, Forge: host, Repo: forge.Repo{Owner: name.Owner, Name: name.Name}, sources: w.sources, policy: w.policy, host: host}
	there.Key, there.Name = store.RepoKey(host.WebURL()+"/"+there.Repo.String()), w.sources.shown(host, name)
	there.Rules = w.policy.For(w.Call.Caller, there.RepoFacts())
	return there
}

// nameOf returns the owner and name in a key, if it is on this forge.
func (f *Forge) nameOf(key store.RepoKey) (names.Repo, bool) {
	path, here := strings.CutPrefix(string(key), f.WebURL()+"/")
	name, err := names.ParseRepo(path)
	return name, here && err == nil && name.Owner != ""
}

// shown returns how callers and the audit log name a repository.
func (s *Sources) shown(host *Forge, name names.Repo) string {
	if len(s.Forges) > 1 {
		return host.Name + ":" + name.Owner + "/" + name.Name
	}
	return name.Owner + "/" + name.Name
}

// NameOf returns how callers name a repository. One on another gate's forge is named by its key.
func (s *Sources) NameOf(key store.RepoKey) string {
	for _, host := range s.Forges {
		if name, ok := host.nameOf(key); ok {
			return s.shown(host, name)
		}
	}
	return string(key)
}

// KeyOf is the inverse of the naming in the caller's history.
func (w *World) KeyOf(repo string) store.RepoKey {
	there, err := w.In(repo)
	if err != nil {
		return store.RepoKey(repo)
	}
	return there.Key
}

func (s *Sources) forgeNamed(name string) (*Forge, error) {
	var known []string
	for _, f := range s.Forges {
		if f.Name == name || name == "" && len(s.Forges) == 1 {
			return f, nil
		}
		known = append(known, f.Name)
	}
	if len(known) == 0 {
		return nil, fault.Conflict("the gate has no forge, so it serves only handoffs: `forgegate doctor` says how to add one")
	}
	return nil, fault.Invalid(`repo must start with one of the gate's forges (%s), as in "%s:acme/example-app"`, strings.Join(known, ", "), known[0])
}

// Usable returns the world of "owner/name" on a forge if it is in the caller's scope, or else nil.
func (w *World) Usable(host *Forge, fullName string) *World {
	name, err := names.ParseRepo(fullName)
	if err != nil || name.Owner == "" {
		return nil
	}
	if there := w.enter(host, name); there.Rules.InScope() {
		return there
	}
	return nil
}

// Neighbour is Usable on the forge of this world.
func (w *World) Neighbour(fullName string) *World {
	if w.host == nil {
		return nil
	}
	return w.Usable(w.host, fullName)
}

// Authorize returns the world with the caller's own forge token, if it has one.
func (w *World) Authorize(ctx context.Context) (authorized *World, err error) {
	authorized = w.As(w.Call)
	authorized.Repo.As, err = w.credential(ctx, w.host)
	return authorized, err
}

// credential is empty for a caller that uses the gate's.
func (w *World) credential(ctx context.Context, host *Forge) (forge.Credential, error) {
	if w.Call.Caller.GetGrant() == "" {
		return "", nil
	}
	return w.sources.Credential(ctx, w.Call.Caller, host.Name)
}

// Repos lists the repositories that the caller's credentials can see and its scope allows.
func (w *World) Repos(ctx context.Context) (usable []*pb.Repo, err error) {
	for _, host := range w.sources.Forges {
		as, err := w.credential(ctx, host)
		if len(w.sources.Forges) > 1 && fault.Is(err, codes.NotFound) {
			continue // The person signed in at another forge.
		}
		if err != nil {
			return nil, err
		}
		repos, err := forge.AllPages("repositories", func(page int) (forge.Page[*pb.Repo], error) { return host.Repos(ctx, as, page) })
		if err != nil {
			return nil, err
		}
		for _, repo := range repos {
			if there := w.Usable(host, repo.GetName()); there != nil {
				repo.Name = there.Name
				if repo.GetPrivate() {
					repo.Description = "" // It would be content, and the list a read of every private repository.
				}
				usable = append(usable, repo)
			}
		}
	}
	return usable, nil
}

// RulesOf returns the rules that bind another caller in a repository, which may be nil.
func (w *World) RulesOf(caller *pb.Caller, repo *World) *policy.Rules {
	if repo == nil {
		return w.policy.For(caller, nil)
	}
	return w.policy.For(caller, repo.RepoFacts())
}
