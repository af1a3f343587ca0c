package gate

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/store"
)

// Start begins the upkeep of a gate that stays open: reloading the policy,
// recovering writes, counting repeats, retention, and readiness. Close ends it.
func (g *Gate) Start() {
	db, policy := g.sources.Store, g.sources.Policy
	g.background.Go(func() { policy.Watch(g.ctx) })
	g.every(time.Second, "recovery", func() error { return g.recover(g.ctx, g.background.Go) })
	g.every(audit.FlushEvery, "counting repeats", func() error { return g.audit.Flush(g.ctx) })
	g.every(approval.LandedEvery, "looking for landed holds", func() error { return g.approvals.CloseLanded(g.ctx) })
	g.every(time.Hour, "retention", func() error { return db.Prune(g.ctx, store.Retention(policy.Current().Retention())) })
	g.every(2*time.Second, "the store's check", func() error {
		err, status := db.Ping(g.ctx), healthpb.HealthCheckResponse_SERVING
		if err != nil {
			status = healthpb.HealthCheckResponse_NOT_SERVING
		}
		g.health.SetServingStatus("", status)
		return err
	})
}

// recover sees to the writes and approvals that nobody is seeing to.
func (g *Gate) recover(ctx context.Context, spawn func(func())) error {
	return errors.Join(g.recovery.Sweep(ctx, spawn), g.approvals.Resume(ctx, spawn))
}

// every repeats a task, and logs when it begins to fail.
func (g *Gate) every(interval time.Duration, name string, task func() error) {
	g.background.Go(func() {
		for failing := false; ; {
			err := task()
			if err != nil && !failing && g.ctx.Err() == nil {
				g.log.Error(name+" failed", "error", err)
			}
			failing = err != nil
			select {
			case <-g.ctx.Done():
				return
			case <-time.After(interval):
			}
		}
	})
}

// Drain reports the gate as not ready, so that gateways turn to other replicas. Call it before stopping a server.
func (g *Gate) Drain() {
	g.health.Shutdown()
	g.drain()
}

// draining ends health watches once the gate drains, since a graceful stop would wait for them for ever.
type draining struct {
	*health.Server
	drained context.Context
}

func (h draining) Watch(req *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(h.drained, cancel)()
	return h.Server.Watch(req, watchWith{stream, ctx})
}

type watchWith struct {
	healthpb.Health_WatchServer
	ctx context.Context
}

func (w watchWith) Context() context.Context { return w.ctx }
