package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"forgegate/cmd/forgegate/internal/trail"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

// inherit fills in, from a gate's policy flags, those that this command was not given.
func (a *app) inherit(from gate.PolicySource) gate.PolicySource {
	own, given := a.settings.Policy, a.settings.Given
	if given("policy") {
		from.Dir = own.Dir
	}
	if given("preset") {
		from.Preset = own.Preset
	}
	if given("repos") {
		from.Repos, from.ReposImplied = own.Repos, false
	}
	if given("read-only") {
		from.ReadOnly = own.ReadOnly
	}
	return from
}

// policyLike returns this command's policy flags, on top of those of the gate with that
// note or else of the only gate that has run here. A dir comes before --policy. It says which they are.
func (a *app) policyLike(name, dir string) (gate.PolicySource, error) {
	source := a.settings.Policy
	if a.settings.Gate == "" {
		notes, err := trail.Notes(a.settings.Data)
		if err != nil {
			return source, err
		}
		for other, note := range notes {
			if other == name || len(notes) == 1 {
				note.Policy.Dir = cmp.Or(note.Policy.Dir, source.Dir)
				source = a.inherit(note.Policy)
			}
		}
	}
	source.Dir = cmp.Or(dir, source.Dir)
	a.notes.Linef("Judging with %s.", asFlags(source))
	return source, nil
}

func asFlags(source gate.PolicySource) string {
	var flags []string
	for _, flag := range [][2]string{{"policy", source.Dir}, {"preset", source.Preset}, {"repos", strings.Join(source.Repos, ",")}} {
		if flag[1] != "" {
			flags = append(flags, fmt.Sprintf("--%s '%s'", flag[0], flag[1]))
		}
	}
	if source.ReposImplied {
		flags = append(flags, "(from FORGEJO_OWNER)")
	}
	if source.ReadOnly {
		flags = append(flags, "--read-only")
	}
	return cmp.Or(strings.Join(flags, " "), "the built-in policy alone")
}

// likeMakerOf returns the config of the gate that made a hold. An approved write is
// judged again, and other settings could end the hold for good or let too much through.
func (a *app) likeMakerOf(ctx context.Context, id string) (gate.Config, error) {
	var approval *pb.Approval
	var held *pb.Record
	err := a.call(ctx, a.settings.StoreOnly, func(ctx context.Context, c client) (err error) {
		if approval, err = c.ShowApproval(ctx, &pb.ShowApprovalRequest{Id: id}); err != nil {
			return err
		}
		rows, err := c.ShowRecord(ctx, &pb.ShowRecordRequest{Id: id})
		if len(rows.GetRecords()) > 0 {
			held = rows.GetRecords()[0]
		}
		return err
	})
	if err != nil {
		return gate.Config{}, err
	}
	cfg, err := a.settings.Whole()
	notes, notesErr := trail.Notes(a.settings.Data)
	if err := cmp.Or(err, notesErr); err != nil {
		return cfg, err
	}
	if approval.GetCaller().GetGrant() != "" && cfg.SignIn.ClientID == "" {
		return cfg, stillWaits("it uses the forge token of a person who signed in: run this command with the gate's signin-* settings")
	}
	maker, noted := notes[trail.Maker(held)]
	if !noted {
		policy, err := gate.CheckPolicy(cfg.Policy)
		if err == nil && policy.Revision != held.GetPayload().GetRevision() {
			err = stillWaits("it was held under another policy than this command has: pass the gate's own --policy, --preset and --repos")
		}
		return cfg, err
	}
	if !slices.Equal(trail.NoteOf(cfg).Forges, maker.Forges) {
		return cfg, stillWaits("approving writes to the forge, and this command lacks the gate's (%s): run it with the gate's forge variables, .env or --config",
			strings.Join(maker.Forges, ", "))
	}
	cfg.Policy = a.inherit(maker.Policy)
	if asFlags(cfg.Policy) != asFlags(maker.Policy) {
		return cfg, stillWaits("its gate judges with %s, and this command with %s: pass the same", asFlags(maker.Policy), asFlags(cfg.Policy))
	}
	cfg.SigningKey, cfg.Committer = maker.SigningKey, maker.Committer
	return cfg, nil
}

func stillWaits(format string, args ...any) error {
	return fmt.Errorf("the write still waits, because %s, or approve it in the console or with --gate", fmt.Sprintf(format, args...))
}
