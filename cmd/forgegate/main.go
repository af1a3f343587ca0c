// Forgegate holds the forge token for AI agents, and judges each of their writes against a policy.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc/status"

	"forgegate/cmd/forgegate/internal/config"
	"forgegate/cmd/forgegate/internal/show"
)

// version is set by the release build.
var version = "dev"

// errReported ends a command that has printed why it failed.
var errReported = errors.New("reported")

// app is what the commands share.
type app struct {
	settings config.Settings
	// out has a command's result, and notes what it says beside that.
	out, notes *show.Printer
	json       bool
	in         io.Reader
	answers    *bufio.Scanner
	// typed has the names of the flags on the command line.
	typed []string
}

func main() {
	// The live heap is so small that the collector would run all the time. This makes it wait
	// for more garbage, and unlike a higher GOGC does not multiply what a large request needs.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)
	// Libraries log to the default too.
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	a := &app{in: os.Stdin, out: show.New(os.Stdout), notes: show.New(os.Stderr)}
	err := a.root().Execute()
	if err == nil {
		err = a.out.Err()
	}
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(a.notes, "forgegate:", show.Text(message(err)))
	}
	os.Exit(1)
}

// message returns an error's text without gRPC's wrapping.
func message(err error) string {
	var failed interface{ GRPCStatus() *status.Status }
	if errors.As(err, &failed) {
		return failed.GRPCStatus().Message()
	}
	return err.Error()
}

func (a *app) root() *cobra.Command {
	root := group("forgegate", "Hold the forge token for AI agents, and judge each of their writes",
		a.demoCommand(), a.initCommand(), a.doctorCommand(), a.serveCommand(), a.gatewayCommand(), a.mcpCommand(),
		a.tokenCommand(), a.auditCommand(), a.policyCommand(), a.rulesCommand(), a.checkCommand(),
		a.approvalsCommand(), a.clearancesCommand(), a.handoffsCommand(), a.loginCommand(), a.pauseCommand(), a.resumeCommand(),
	)
	root.Long = root.Short + ".\n\nStart with `forgegate demo`. Each flag can also be FORGEGATE_<FLAG>, or a key in forgegate.yaml."
	root.Version, root.SilenceErrors, root.SilenceUsage = version, true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case cmd.RunE == nil || cmd.HasSubCommands():
			return nil
		case cmd.Parent().Name() == "completion":
			a.typed = typedFlags(cmd)
			return a.checkFlags(cmd)
		}
		return a.load(cmd)
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	a.settings.AddFlags(root.PersistentFlags())
	hideUnusedFlags(root)
	return root
}

func (a *app) load(cmd *cobra.Command) error {
	a.typed = typedFlags(cmd)
	if err := a.settings.Load(cmd.Flags(), flagNames(cmd.Root())); err != nil {
		return err
	}
	return a.checkFlags(cmd)
}

func flagNames(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	for _, sub := range cmd.Commands() {
		names = append(names, flagNames(sub)...)
	}
	return names
}

// group returns a command that only has subcommands. Unlike cobra's own, it fails on a misspelt one.
func group(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("there is no command %q: did you mean `%s %s`?", args[0], cmd.CommandPath(), near[0])
		}
		return fmt.Errorf("there is no command %q; see `%s --help`", args[0], cmd.CommandPath())
	}
	// Knowing that --json takes no value lets it stand before the subcommand.
	cmd.Flags().Bool("json", false, "")
	cmd.Flags().Lookup("json").Hidden = true
	cmd.AddCommand(subcommands...)
	return cmd
}

// command returns a command that takes the arguments named in use, of which those in brackets are optional.
func command(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	most := len(strings.Fields(use)) - 1
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > most || len(args) < most-strings.Count(use, "[") {
				return fmt.Errorf("the form of this command is `%s`", cmd.UseLine())
			}
			return nil
		},
		// An optional argument that was left out is "".
		RunE: func(cmd *cobra.Command, args []string) error {
			return run(cmd.Context(), append(args, make([]string, most-len(args))...))
		},
	}
}

func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

// untilSignal returns a context that the first interrupt ends. A second one ends the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
