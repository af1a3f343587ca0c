// Package gate is the service that holds the forge token. Every call, from every
// gateway, takes the path in internal/pipeline/pipeline.go.
package gate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/handoff"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/recovery"
	"forgegate/services/gate/internal/secrets"
	"forgegate/services/gate/internal/server"
	"forgegate/services/gate/internal/signin"
	"forgegate/services/gate/internal/store"
)

// Gate is an open gate.
type Gate struct {
	sources   *facts.Sources
	tokens    *authn.Tokens
	audit     *audit.Log
	recovery  *recovery.Recovery
	approvals *approval.Desk
	api       *server.Server
	services  []*grpc.ServiceDesc
	local     *localConn
	log       *slog.Logger

	health  *health.Server
	drained context.Context
	drain   context.CancelFunc

	// background is the work that Close cancels and waits for.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// Open checks the config, loads the policy and opens the store. It asks no forge anything.
func Open(ctx context.Context, cfg Config) (*Gate, error) {
	cfg.fillIn()
	sources, err := openSources(ctx, cfg)
	if err != nil {
		return nil, err
	}
	g := &Gate{sources: sources, tokens: authn.New(sources.Store, cfg.Now), log: cfg.Log, health: health.NewServer()}
	g.ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
	g.drained, g.drain = context.WithCancel(g.ctx)
	if err = sources.Open(ctx); err == nil {
		err = g.wire(cfg)
	}
	if err != nil {
		return nil, errors.Join(err, sources.Git.Close(), sources.Store.Close())
	}
	return g, nil
}

func openSources(ctx context.Context, cfg Config) (s *facts.Sources, err error) {
	s = &facts.Sources{Now: cfg.Now, PublicURL: strings.TrimRight(cfg.PublicURL, "/"), Secrets: secrets.New(cfg.credentials()...)}
	s.OutcomeWait = min(10*time.Second, cfg.Settle)
	if s.Forges, err = openForges(cfg.Forges); err != nil {
		return nil, err
	}
	if s.Policy, err = policy.Open(cfg.Policy, cfg.Log); err != nil {
		return nil, err
	}
	if len(cfg.Forges) > 0 && !s.Policy.Current().NamesRepos() {
		return nil, ErrNoRepos
	}
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	s.Git, err = gitcache.Open(gitcache.Options{
		Dir: filepath.Join(cfg.DataDir, "cache"), MaxBytes: cfg.CacheBytes, SigningKey: cfg.SigningKey, Committer: cfg.Committer,
	})
	if err != nil {
		return nil, err
	}
	if s.Store, err = store.Open(ctx, string(cfg.StoreURL), cfg.DataDir, cfg.Now); err != nil {
		return nil, errors.Join(err, s.Git.Close())
	}
	return s, nil
}

// wire gives each part the ones that it uses.
func (g *Gate) wire(cfg Config) error {
	sources, db := g.sources, g.sources.Store
	log := audit.New(db, g.log, cfg.Now)
	signIn, err := signin.New(cfg.signInParts(signin.Gate{Sources: sources, Store: db, Tokens: g.tokens, Audit: log, Log: g.log}), cfg.SignIn)
	if err != nil {
		return err
	}
	sources.Credential = signIn.Credential
	g.audit, sources.Exposed = log, log.Exposed
	g.recovery = &recovery.Recovery{Sources: sources, Store: db, Audit: log, Settle: cfg.Settle}
	steps := &pipeline.Pipeline{Sources: sources, Store: db, Audit: log, Recovery: g.recovery, Announce: g.announcer(cfg.Webhook)}
	g.approvals = &approval.Desk{Sources: sources, Store: db, Audit: log, Write: steps.Result, Announce: steps.Announce}
	steps.Reconsider = g.approvals.Reconsider
	g.api = &server.Server{
		Sources: sources, Store: db, Tokens: g.tokens, Door: admission.New(cfg.MemoryBytes, cfg.Metrics), Audit: log, Pipeline: steps, Approvals: g.approvals,
		Handoffs: &handoff.Desk{Sources: sources, Store: db, Pipeline: steps}, SignIn: signIn, Metrics: server.NewMetrics(cfg.Metrics),
	}
	cfg.Metrics.MustRegister(db.Appended)
	if g.services, err = g.api.Services(); err != nil {
		return err
	}
	g.local, err = g.connect()
	return err
}

// ErrNoRepos stops a gate that has a forge and nothing to use it for.
var ErrNoRepos = errors.New("no repository is named, so every call would be refused: " +
	`pass --repos "OWNER/*", or set FORGEJO_OWNER, or list them under "repos" in settings.yaml`)

func openForges(configs []Forge) (forges []*facts.Forge, err error) {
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
		forges = append(forges, &facts.Forge{Forge: backEnd, Name: cfg.Name, Owner: strings.ToLower(cfg.Owner)})
	}
	return forges, nil
}

// AdminToken returns a token of the local administrator, good in this process only.
func (g *Gate) AdminToken() string {
	return g.tokens.Local(&pb.Caller{Id: "local-admin", Kind: authn.Admin, Name: "admin", Agent: "admin"})
}

// AgentToken returns a token of a local agent, good in this process only. All
// processes that share the store and name the same agent are one caller.
func (g *Gate) AgentToken(agent string) (string, error) {
	if err := names.Plain("the agent's name", agent); err != nil {
		return "", err
	}
	agent = strings.ToLower(agent)
	if err := g.sources.Store.Change(g.ctx, func(tx *store.Tx) error { return tx.AddLocalAgent(agent) }); err != nil {
		return "", err
	}
	return g.tokens.Local(&pb.Caller{Id: store.LocalCallerID(agent), Kind: authn.Agent, Name: agent, Agent: agent}), nil
}

// Close waits for the calls in process, and closes the store. Stop other servers first.
func (g *Gate) Close() error {
	g.Drain()
	err := g.local.close()
	g.cancel()
	g.background.Wait()
	return errors.Join(err, g.audit.Flush(g.ctx), g.sources.Git.Close(), g.sources.Store.Close())
}
