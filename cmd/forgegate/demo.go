package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"forgegate/cmd/forgegate/internal/config"
	"forgegate/cmd/forgegate/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	var stay bool
	cmd := command("demo", "Watch an agent work through the gate, on a built-in practice forge", func(ctx context.Context, _ []string) error {
		ctx, stop := untilSignal(ctx)
		defer stop()
		return demo.Run(ctx, a.out, version, stay)
	})
	// The demo uses nothing of the user's, so a broken config file does not stop it.
	cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		a.typed = typedFlags(cmd)
		return cmp.Or(a.checkFlags(cmd), config.FromEnvironment(cmd.LocalFlags()))
	}
	cmd.Flags().BoolVar(&stay, "stay", false, "keep serving afterwards, and print what to paste into an agent")
	return cmd
}
