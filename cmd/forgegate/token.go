package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"forgegate/cmd/forgegate/internal/config"
	"forgegate/cmd/forgegate/internal/show"
	pb "forgegate/proto/forgegate/v1"
)

func (a *app) tokenCommand() *cobra.Command {
	return group("token", "Make, list and revoke the gate's tokens",
		a.tokenCreateCommand(),
		a.withJSON(command("list", "List the tokens", a.onStore(a.listTokens))),
		command("revoke NAME", "Revoke a token", a.onStore(a.revokeToken)),
	)
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var request pb.CreateTokenRequest
	var human, admin bool
	var expires string
	cmd := command("create NAME", "Make a token, and print it this once", a.onStore(func(ctx context.Context, c client, args []string) error {
		request.Name = args[0]
		switch {
		case human && admin:
			return errors.New("a token is either --human or --admin: an administrator's can do all that a person's can")
		case human:
			request.Kind = "person"
		case admin:
			request.Kind = "admin"
		}
		if slices.Contains(a.typed, "expires") || expires != "" {
			life, ok := parseDuration(expires)
			if !ok {
				return fmt.Errorf("--expires cannot be %q: write it as 90d, 12h or 30m", expires)
			}
			request.ExpiresIn = durationpb.New(life)
		}
		made, err := c.CreateToken(ctx, &request)
		if err != nil {
			return err
		}
		if a.json {
			return a.out.JSON(made)
		}
		a.out.Linef("%s", made.GetSecret())
		return nil
	}))
	flags := cmd.Flags()
	flags.StringVar(&request.Agent, "agent", "", "the `AGENT` that rules and labels see (default: the token's name)")
	flags.StringVar(&request.Team, "team", "", "the caller's `TEAM`")
	flags.BoolVar(&human, "human", false, "for a person, who can approve and read the audit log")
	flags.BoolVar(&admin, "admin", false, "for an administrator, who can also manage tokens")
	flags.StringVar(&expires, "expires", "", "its `LIFE`, such as 90d (default: until it is revoked)")
	flags.Var(config.NewRepos(&request.Repos), "repos", "limit an agent's token to the repositories of this `GLOB`, such as 'acme/app'; may be repeated")
	flags.BoolVar(&request.ReadOnly, "read-only", false, "refuse an agent's token every write to a forge")
	config.CommandLineOnly(flags, "agent", "team", "repos", "read-only")
	return a.withJSON(cmd)
}

// parseDuration reads a positive duration in Go's form, or in whole days.
func parseDuration(text string) (time.Duration, bool) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Duration(days) * 24 * time.Hour, days > 0
	}
	duration, err := time.ParseDuration(text)
	return duration, err == nil && duration > 0
}

func (a *app) listTokens(ctx context.Context, c client, _ []string) error {
	answer, err := c.ListTokens(ctx, &pb.ListTokensRequest{})
	if err != nil {
		return err
	}
	header := []string{"NAME", "KIND", "AGENT", "TEAM", "SCOPE", "STATE", "CREATED", "EXPIRES"}
	return printList(a, answer.GetTokens(), "There are no tokens.", header, func(t *pb.Token) []string {
		caller := t.GetCaller()
		return []string{
			t.GetName(), caller.GetKind(), caller.GetAgent(), caller.GetTeam(), scopeOf(caller), t.GetState(),
			show.Time(t.GetCreatedAt()), cmp.Or(show.Time(t.GetExpiresAt()), "never"),
		}
	})
}

// scopeOf names the limits that a token adds to the policy's.
func scopeOf(caller *pb.Caller) string {
	repos := strings.Join(caller.GetRepos(), ",")
	if caller.GetReadOnly() {
		return strings.TrimSpace(repos + " read-only")
	}
	return repos
}

func (a *app) revokeToken(ctx context.Context, c client, args []string) error {
	if _, err := c.RevokeToken(ctx, &pb.RevokeTokenRequest{Name: args[0]}); err != nil {
		return err
	}
	a.out.Linef("Revoked %s. Every gate refuses it within two seconds.", args[0])
	return nil
}
