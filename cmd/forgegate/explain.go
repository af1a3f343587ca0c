package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"forgegate/cmd/forgegate/internal/trail"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

// question is an input to explain, and the policy to explain it by.
type question struct {
	input  *pb.Input
	source gate.PolicySource
	// revision and result are the gate's, where a gate has judged the input.
	revision, result string
}

func (a *app) explainCommand() *cobra.Command {
	var try pb.TryRequestRequest
	var arguments, input string
	var all bool
	cmd := command("explain [RECORD]", "Show which rules fire on a record or a request, and where each setting comes from", func(ctx context.Context, args []string) (err error) {
		if err := a.checkExplainFlags(try.GetAction(), input); err != nil {
			return err
		}
		var q question
		switch record := args[0]; {
		case record != "" && try.GetAction()+input == "":
			q, err = a.recorded(ctx, record)
		case try.GetAction() != "" && record+input == "":
			q, err = a.tried(ctx, &try, arguments)
		case input != "" && record+try.GetAction() == "":
			q, err = a.written(input)
		default:
			err = errors.New("name one thing to explain: a number from `forgegate audit list`, --action with --arguments, or --input")
		}
		if err != nil {
			return err
		}
		return a.explain(ctx, q, all)
	})
	flags := cmd.Flags()
	flags.StringVar(&try.Action, "action", "", "explain a request for this write `OPERATION`, as a dry run")
	flags.StringVar(&arguments, "arguments", "", "a `FILE` with the request's arguments as JSON (default: standard input)")
	flags.StringVar(&try.Agent, "agent", "", "the `AGENT` that makes the request")
	flags.StringVar(&try.Team, "team", "", "its `TEAM`")
	flags.StringVar(&input, "input", "", "explain a `FILE` with a policy input as JSON, which needs no forge")
	flags.BoolVar(&all, "all-settings", false, "also list the settings that have their default")
	return a.withJSON(cmd)
}

func (a *app) checkExplainFlags(action, input string) error {
	if action != "" {
		return nil
	}
	if err := a.refuseFlags("without --action", "arguments", "agent", "team", "ca-file"); err != nil || input == "" {
		return err
	}
	return a.refuseFlags("with --input", "store", "gate-ca", "trusted-network", "gate")
}

func (a *app) recorded(ctx context.Context, id string) (q question, err error) {
	var decision *pb.Record
	err = a.call(ctx, a.settings.StoreOnly, func(ctx context.Context, c client) error {
		rows, err := c.ShowRecord(ctx, &pb.ShowRecordRequest{Id: id})
		for _, row := range rows.GetRecords() {
			if row.GetPayload().GetVerdict() != nil && row.GetPayload().GetInput() != nil && (decision == nil || strconv.FormatInt(row.GetSeq(), 10) == id) {
				decision = row
			}
		}
		return err
	})
	if err != nil {
		return q, err
	}
	if decision == nil {
		return q, fmt.Errorf("record %s has no decision of the policy, or retention has dropped it: see `forgegate audit show %[1]s`", id)
	}
	q = question{input: decision.GetPayload().GetInput(), revision: decision.GetPayload().GetRevision(), result: decision.GetResult()}
	q.source, err = a.policyLike(trail.Maker(decision), "")
	return q, err
}

func (a *app) tried(ctx context.Context, try *pb.TryRequestRequest, arguments string) (q question, err error) {
	try.Agent = a.judgedAs(try.GetAgent())
	if try.Arguments, err = a.read(arguments); err != nil {
		return q, err
	}
	if q.source, err = a.policyLike(trail.Serve, ""); err != nil {
		return q, err
	}
	local := func() (gate.Config, error) {
		cfg, err := a.withForge()
		if len(q.source.Repos) == 0 {
			q.source.Repos, q.source.ReposImplied = cfg.Policy.Repos, cfg.Policy.ReposImplied
		}
		cfg.Policy = q.source
		return cfg, err
	}
	err = a.call(ctx, local, func(ctx context.Context, c client) error {
		answer, err := c.TryRequest(ctx, try)
		if err != nil {
			return err
		}
		rules, err := c.DescribeRules(ctx, &pb.DescribeRulesRequest{})
		q.input, q.result, q.revision = answer.GetInput(), answer.GetCheck().GetResult(), rules.GetRevision()
		return err
	})
	return q, err
}

func (a *app) written(name string) (q question, err error) {
	text, err := a.read(name)
	if err != nil {
		return q, err
	}
	q.input = &pb.Input{}
	if err := protojson.Unmarshal([]byte(text), q.input); err != nil {
		return q, fmt.Errorf("%s is not a policy input: %w", name, err)
	}
	q.source, err = a.policyLike(trail.Serve, "")
	return q, err
}

func (a *app) explain(ctx context.Context, q question, allSettings bool) error {
	e, err := gate.ExplainPolicy(ctx, q.source, q.input)
	if err != nil {
		return err
	}
	if q.result != "" && (q.revision != e.Revision || q.result != e.Result) {
		a.notes.Linef("The gate %s this with revision %s. What follows is the answer of revision %s alone.", q.result, q.revision, e.Revision)
	}
	if a.json {
		return a.out.JSON(e)
	}
	a.out.Fields("Action", q.input.GetAction(), "Agent", q.input.GetCaller().GetAgent(), "Repository", q.input.GetRepo().GetFullName(),
		"Result", e.Result, "Revision", e.Revision)
	for _, fired := range e.Fired {
		a.out.Linef("")
		a.out.Linef("%s [%s] %s", fired.Kind, fired.Rule, fired.Message)
		a.out.Fields("  Fix", fired.Fix, "  Rule", fired.Place)
	}
	rows := [][]string{{"SETTING", "FROM", "VALUE"}}
	for _, s := range e.Settings {
		if allSettings || !s.Default {
			rows = append(rows, []string{s.Key, strings.Join(s.From, ", "), string(s.Value)})
		}
	}
	a.out.Linef("")
	if len(rows) > 1 {
		a.out.Table(rows)
	}
	if !allSettings {
		a.out.Linef("Every setting not listed has its built-in default; --all-settings lists those too.")
	}
	return nil
}
