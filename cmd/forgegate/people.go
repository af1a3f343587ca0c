package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"forgegate/cmd/forgegate/internal/config"
	"forgegate/cmd/forgegate/internal/show"
	"forgegate/cmd/forgegate/internal/trail"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

func (a *app) loginCommand() *cobra.Command {
	return command("login", "Print a link that signs you in to the console, once", func(ctx context.Context, _ []string) error {
		return a.call(ctx, a.withConsole, func(ctx context.Context, c client) error {
			link, err := c.CreateLoginLink(ctx, &pb.CreateLoginLinkRequest{})
			if err != nil {
				return err
			}
			a.notes.Linef("Open this link within ten minutes. It works once; keep it from agents.")
			a.out.Linef("%s", link.GetUrl())
			return nil
		})
	})
}

func (a *app) withConsole() (gate.Config, error) {
	cfg, err := a.settings.StoreOnly()
	cfg.PublicURL = cmp.Or(cfg.PublicURL, trail.Console(cfg.DataDir))
	if err == nil && cfg.PublicURL == "" {
		err = errors.New("no console is running on " + cfg.DataDir + ": start `forgegate serve`, or pass its --data or --public-url")
	}
	return cfg, err
}

func (a *app) pauseCommand() *cobra.Command {
	var list bool
	cmd := command("pause [NAME]", "Stop all writes at once, or those of one agent or token", a.onExistingStore(func(ctx context.Context, c client, args []string) error {
		if list {
			return a.printPauses(c.ListPauses(ctx, &pb.ListPausesRequest{}))
		}
		return a.printPauses(c.Pause(ctx, &pb.PauseRequest{Agent: args[0]}))
	}))
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if list && len(args) > 0 {
			return errors.New("--list pauses nothing, and lists all pauses: leave out --list, or the name")
		}
		return nil
	}
	cmd.Flags().BoolVar(&list, "list", false, "only list what is paused")
	config.CommandLineOnly(cmd.Flags(), "list")
	return a.withJSON(cmd)
}

func (a *app) resumeCommand() *cobra.Command {
	return a.withJSON(command("resume [NAME]", "Lift the pause of all agents, or that of one agent or token", a.onStore(func(ctx context.Context, c client, args []string) error {
		return a.printPauses(c.Pause(ctx, &pb.PauseRequest{Agent: args[0], Resume: true}))
	})))
}

func (a *app) printPauses(answer *pb.PauseResponse, err error) error {
	if err != nil {
		return err
	}
	return printList(a, answer.GetPaused(), "Nothing is paused.", []string{"PAUSED", "BY", "SINCE"}, func(p *pb.Paused) []string {
		return []string{cmp.Or(p.GetAgent(), "all agents"), p.GetBy(), show.Time(p.GetSince())}
	})
}
