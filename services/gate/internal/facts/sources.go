// Package facts looks up what planning and the policy need to know. Sources is where
// facts come from, and a World is what one call can see of them.
package facts

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/secrets"
	"forgegate/services/gate/internal/store"
)

// Forge is a back end under its name in the config.
type Forge struct {
	forge.Forge
	Name string
	// Owner is the owner of a bare repository name.
	Owner string
}

// Sources is shared by all calls. Fill it in, and call Open.
type Sources struct {
	Forges  []*Forge
	Git     *gitcache.Cache
	Store   *store.Store
	Policy  *policy.Engine
	Secrets *secrets.Scanner
	Now     func() time.Time
	// OutcomeWait is how long a call waits for the outcome of its caller's previous write to the same thing.
	OutcomeWait time.Duration
	// PublicURL is the console's address, without a trailing slash.
	PublicURL string
	// Credential returns the forge token of a caller that has a grant.
	Credential func(ctx context.Context, caller *pb.Caller, forgeName string) (forge.Credential, error)
	// Exposed is told, once an hour for each repository, that a call has met a credential of the gate's there.
	Exposed func(context.Context, *World)

	exposed *otter.Cache[store.RepoKey, *time.Time]
	repos   *otter.Cache[cacheKey, *pb.Repo]
	labels  *otter.Cache[cacheKey, []*pb.Label]
	// remembered has the history items that are known to be durable.
	remembered *otter.Cache[store.HistoryItem, time.Time]
}

// Open makes the caches, and readies the store for the forges.
func (s *Sources) Open(ctx context.Context) error {
	s.repos, s.labels = newCache[cacheKey, *pb.Repo](cacheLife), newCache[cacheKey, []*pb.Label](cacheLife)
	s.remembered, s.exposed = newCache[store.HistoryItem, time.Time](time.Hour), newCache[store.RepoKey, *time.Time](time.Hour)
	for _, f := range s.Forges {
		if err := s.Store.ConvertKeys(ctx, f.Name, f.WebURL()); err != nil {
			return err
		}
	}
	return nil
}

// World starts a call, under the policy that is in force now. It is in no repository yet.
func (s *Sources) World(call Call) *World {
	current := s.Policy.Current()
	return &World{Call: call, Rules: current.For(call.Caller, nil), sources: s, policy: current}
}

// Writer returns the means to change the repository of a world, which the world itself lacks.
func (s *Sources) Writer(w *World) forge.Writer { return w.host }
