package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The root's flags can stand anywhere on a command line, but a command takes only those that it
// uses. The environment and the config file serve all commands, so what they set is never refused.

var (
	storeFlags  = []string{"data", "store"}
	policyFlags = []string{"policy", "preset", "repos", "read-only"}
	dialFlags   = []string{"gate-ca", "trusted-network"}
	// judgingFlags are for a gate in process that has a forge.
	judgingFlags = slices.Concat(storeFlags, policyFlags, []string{"ca-file"})
)

// sharedUse says which of the root's flags a command uses, beside --config.
type sharedUse struct {
	always []string
	// local are used only without --gate. A command that has any also takes --gate.
	local []string
}

// sharedUses has each command, or the group that it is in. One that is missing takes no flag of the root.
var sharedUses = map[string]sharedUse{
	"init":              {always: slices.Concat(policyFlags, []string{"data", "ca-file", "public-url"})},
	"doctor":            {always: []string{"data", "public-url"}, local: judgingFlags},
	"serve":             {always: slices.Concat(judgingFlags, []string{"public-url", "trusted-network"})},
	"gateway":           {always: slices.Concat(dialFlags, []string{"gate", "public-url"})},
	"mcp":               {local: judgingFlags},
	"token":             {local: storeFlags},
	"audit":             {local: storeFlags},
	"approvals":         {local: storeFlags},
	"approvals approve": {local: judgingFlags},
	"clearances":        {local: storeFlags},
	"handoffs":          {local: storeFlags},
	"pause":             {local: storeFlags},
	"resume":            {local: storeFlags},
	"login":             {local: slices.Concat(storeFlags, []string{"public-url"})},
	"policy":            {always: policyFlags},
	"policy replay":     {always: policyFlags, local: storeFlags},
	"policy explain":    {always: policyFlags, local: judgingFlags},
	"rules":             {local: slices.Concat(storeFlags, policyFlags)},
	"check":             {local: judgingFlags},
}

func nameOf(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

// usesShared reports whether a command uses one of the root's flags, with or without --gate.
func usesShared(cmd *cobra.Command, flag string, remote bool) bool {
	use, listed := sharedUses[nameOf(cmd)]
	switch {
	case !listed:
		return cmd.HasParent() && usesShared(cmd.Parent(), flag, remote)
	case flag == "config" || slices.Contains(use.always, flag):
		return true
	case use.local == nil:
		return false
	}
	return flag == "gate" || remote && slices.Contains(dialFlags, flag) || !remote && slices.Contains(use.local, flag)
}

// typedFlags returns the flags on the command line. Call it before the settings are loaded, which sets others.
func typedFlags(cmd *cobra.Command) (names []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// checkFlags refuses a flag of the root that the command would ignore.
func (a *app) checkFlags(cmd *cobra.Command) error {
	remote := a.settings.Gate != ""
	for _, name := range a.typed {
		switch flag := cmd.Flags().Lookup(name); {
		case name == "repos" && flag.Value.String() == "":
			return errors.New("--repos is empty, which would limit nothing: name a glob such as 'acme/*', or leave it out")
		case cmd.InheritedFlags().Lookup(name) == nil || usesShared(cmd, name, remote):
		case !usesShared(cmd, name, !remote):
			return fmt.Errorf("`%s` takes no --%s, which would change nothing there; see `%[1]s --help`", cmd.CommandPath(), name)
		case remote:
			return fmt.Errorf("--%s would change nothing, since the gate at %s has its own settings: leave it out, or pass --gate ''", name, a.settings.Gate)
		default:
			return fmt.Errorf("--%s is for calling a running gate: pass --gate too, or leave it out", name)
		}
	}
	return nil
}

// refuseFlags fails if the command line has one of the flags, which the rest of it makes idle.
func (a *app) refuseFlags(when string, names ...string) error {
	for _, name := range names {
		if slices.Contains(a.typed, name) {
			return fmt.Errorf("--%s would change nothing %s: leave it out", name, when)
		}
	}
	return nil
}

// hideUnusedFlags makes a command's help list only the root's flags that it takes.
func hideUnusedFlags(root *cobra.Command) {
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
			flag.Hidden = !usesShared(cmd, flag.Name, false) && !usesShared(cmd, flag.Name, true)
		})
		help(cmd, args)
	})
}
