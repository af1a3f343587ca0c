// Package gate is the service that holds the forge token. Every call, from every
// gateway, takes the path in internal/pipeline/pipeline.go.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/health"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/identity"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/secrets"
	"forgegate/services/gate/internal/service"
	"forgegate/services/gate/internal/signin"
	"forgegate/services/gate/internal/store"
)

// Gate is an open gate.
type Gate struct {
	pipeline *pipeline.Pipeline
	signIn   *signin.Server
	health   *health.Server
	drained  context.Context
	drain    context.CancelFunc
	local    *localConn

	// background is the work that Close cancels and waits for.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// Open checks the config, loads the policy and opens the store. It asks no forge anything.
func Open(ctx context.Context, cfg Config) (*Gate, error) {
	cfg.fillIn()
	parts := pipeline.Parts{
		Now: cfg.Now, Log: cfg.Log, Settle: cmp.Or(cfg.Settle, time.Minute), PublicURL: strings.TrimRight(cfg.PublicURL, "/"),
		Secrets: secrets.New(cfg.credentials()...), Dispatch: service.Dispatch,
	}
	var err error
	if parts.Forges, err = openForges(cfg.Forges); err != nil {
		return nil, err
	}
	if parts.Policy, err = policy.Open(cfg.Policy, cfg.Log); err != nil {
		return nil, err
	}
	if len(cfg.Forges) > 0 && !parts.Policy.Current().NamesRepos() {
		return nil, ErrNoRepos
	}
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	parts.Git, err = gitcache.Open(gitcache.Options{
		Dir: filepath.Join(cfg.DataDir, "cache"), MaxBytes: cfg.CacheBytes, SigningKey: cfg.SigningKey, Committer: cfg.Committer,
	})
	if err != nil {
		return nil, err
	}
	if parts.Store, err = store.Open(ctx, string(cfg.StoreURL), cfg.DataDir, cfg.Now); err != nil {
		return nil, errors.Join(err, parts.Git.Close())
	}
	parts.Tokens = identity.New(parts.Store, cfg.Now)

	g := &Gate{health: health.NewServer()}
	g.ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
	g.drained, g.drain = context.WithCancel(g.ctx)
	parts.Announce = g.announcer(cfg.Webhook, cfg.Log)
	g.pipeline = pipeline.New(parts, cfg.Metrics)
	if g.signIn, err = signin.New(g.pipeline, cfg.SignIn, cfg.surroundings()); err == nil {
		g.pipeline.Credential = g.signIn.Credential
		g.local, err = g.connect()
	}
	if err != nil {
		return nil, errors.Join(err, parts.Git.Close(), parts.Store.Close())
	}
	return g, nil
}

// ErrNoRepos stops a gate that has a forge and nothing to use it for.
var ErrNoRepos = errors.New("no repository is named, so every call would be refused: " +
	`pass --repos "OWNER/*", or set FORGEJO_OWNER, or list them under "repos" in settings.yaml`)

func openForges(configs []Forge) (forges []*pipeline.Forge, err error) {
	for _, cfg := range configs {
		cfg.Name = strings.ToLower(cfg.Name)
		if err := names.Plain("the forge name", cfg.Name); err != nil {
			return nil, err
		}
		if _, err := names.ParseRepo(cfg.Owner + "/x"); err != nil && cfg.Owner != "" {
			return nil, fmt.Errorf("the default owner %q of forge %s is not the name of a user or organisation", cfg.Owner, cfg.Name)
		}
		for _, other := range forges {
			if other.Name == cfg.Name {
				return nil, fmt.Errorf("two forges are named %q: give each its own name", cfg.Name)
			}
		}
		backEnd, err := openBackEnd(cfg.ForgeConfig)
		if err != nil {
			return nil, err
		}
		forges = append(forges, &pipeline.Forge{Forge: backEnd, Name: cfg.Name, Owner: strings.ToLower(cfg.Owner)})
	}
	return forges, nil
}

// AdminToken returns a token of the local administrator, good in this process only.
func (g *Gate) AdminToken() string {
	return g.pipeline.Tokens.Local(&pb.Caller{Id: "local-admin", Kind: identity.Admin, Name: "admin", Agent: "admin"})
}

// AgentToken returns a token of a local agent, good in this process only. All
// processes that share the store and name the same agent are one caller.
func (g *Gate) AgentToken(agent string) (string, error) {
	if err := names.Plain("the agent's name", agent); err != nil {
		return "", err
	}
	agent = strings.ToLower(agent)
	return g.pipeline.Tokens.Local(&pb.Caller{Id: "local:" + agent, Kind: identity.Agent, Name: agent, Agent: agent}), nil
}

// Close waits for the calls in process, and closes the store. Stop other servers first.
func (g *Gate) Close() error {
	g.Drain()
	err := g.local.close()
	g.cancel()
	g.background.Wait()
	return errors.Join(err, g.pipeline.Git.Close(), g.pipeline.Store.Close())
}
