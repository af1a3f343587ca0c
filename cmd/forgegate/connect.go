package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"forgegate/cmd/forgegate/internal/show"
	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

// commandWait is how long a command waits for a gate that is not there.
const commandWait = 3 * time.Second

// client is a gate as a command calls it.
type client struct {
	pb.GateServiceClient
	pb.AdminServiceClient
	pb.PeopleServiceClient
	pb.RulesServiceClient
}

// call runs do against the gate that --gate names, or else as the local administrator
// against one that it opens in process with the config that local returns.
func (a *app) call(ctx context.Context, local func() (gate.Config, error), do func(context.Context, client) error) error {
	as := func(conn grpc.ClientConnInterface, token string) error {
		return do(relay.WithToken(ctx, "cli", token), client{
			pb.NewGateServiceClient(conn), pb.NewAdminServiceClient(conn), pb.NewPeopleServiceClient(conn), pb.NewRulesServiceClient(conn),
		})
	}
	if a.settings.Gate != "" {
		return a.remote(commandWait, as)
	}
	cfg, err := local()
	if err != nil {
		return err
	}
	cfg.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	g, err := gate.Open(ctx, cfg)
	if err != nil {
		return err
	}
	return errors.Join(as(g.Conn(), g.AdminToken()), g.Close())
}

// judgedAs returns the agent that work is judged as. For none, a running gate takes the token's.
func (a *app) judgedAs(agent string) string {
	if agent == "" && a.settings.Gate == "" {
		return unnamedAgent
	}
	return agent
}

// onStore makes a command of what needs neither forge nor policy.
func (a *app) onStore(run func(context.Context, client, []string) error) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		return a.call(ctx, a.settings.StoreOnly, func(ctx context.Context, c client) error { return run(ctx, c, args) })
	}
}

// onExistingStore is onStore for a command that would seem to work on a new, empty store, and have no effect.
func (a *app) onExistingStore(run func(context.Context, client, []string) error) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		if _, err := os.Stat(a.settings.Data); a.settings.Gate+a.settings.Store == "" && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("no gate has its data in %s, so nothing was done: pass your gate's --data, or --gate", a.settings.Data)
		}
		return a.onStore(run)(ctx, args)
	}
}

func (a *app) remote(wait time.Duration, do func(conn grpc.ClientConnInterface, token string) error) error {
	token := strings.TrimSpace(os.Getenv("FORGEGATE_TOKEN"))
	if token == "" {
		return errors.New("--gate needs a token in FORGEGATE_TOKEN: make one with `forgegate token create` on the gate's machine")
	}
	conn, err := a.dial(wait)
	if err != nil {
		return err
	}
	defer conn.Close()
	return do(conn, token)
}

func (a *app) dial(wait time.Duration) (*grpc.ClientConn, error) {
	return relay.Dial(a.settings.Gate, relay.DialOptions{CAFile: a.settings.GateCA, Plaintext: a.settings.TrustedNetwork, Wait: wait})
}

// gather reads pages until it has limit items, or all of them if limit is 0.
func gather[T any](limit int, page func(token string) (items []T, next string, err error)) (all []T, err error) {
	for token := ""; ; {
		items, next, err := page(token)
		if all = append(all, items...); limit > 0 && len(all) >= limit {
			return all[:limit], err
		}
		if token = next; err != nil || token == "" {
			return all, err
		}
	}
}

// printList prints messages as JSON or as a table under a header. none is the note for an empty list.
func printList[M proto.Message](a *app, messages []M, none string, header []string, row func(M) []string) error {
	if a.json {
		return a.out.JSON(show.Array(messages))
	}
	if len(messages) == 0 {
		a.notes.Linef("%s", none)
		return nil
	}
	rows := [][]string{header}
	for _, message := range messages {
		rows = append(rows, row(message))
	}
	a.out.Table(rows)
	return nil
}
