package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"forgegate/cmd/forgegate/internal/config"
	"forgegate/cmd/forgegate/internal/show"
	pb "forgegate/proto/forgegate/v1"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Read and verify the log of all decisions",
		a.auditListCommand(),
		a.withJSON(command("show ID", "Show a record, by its number or operation id, with its outcome", a.onStore(a.showRecord))),
		a.auditExportCommand(), a.auditVerifyCommand(),
	)
}

func (a *app) auditListCommand() *cobra.Command {
	var filter pb.RecordFilter
	var since string
	var limit uint16
	cmd := command("list", "List decisions, newest first", a.onStore(func(ctx context.Context, c client, _ []string) (err error) {
		if filter.Since, err = parseSince(since); err != nil {
			return err
		}
		if a.settings.Gate == "" && filter.GetRepo() != "" && !strings.Contains(filter.GetRepo(), "/") {
			return fmt.Errorf("--repo needs the owner too, as in acme/%s", filter.GetRepo())
		}
		records, err := gather(int(limit), func(token string) ([]*pb.Record, string, error) {
			page, err := c.ListRecords(ctx, &pb.ListRecordsRequest{Filter: &filter, PageSize: int32(min(limit-1, 999)) + 1, PageToken: token})
			return page.GetRecords(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		header := []string{"SEQ", "TIME", "AGENT", "VIA", "ACTION", "REPO", "RESULT", "RULES"}
		return printList(a, records, "No record matches.", header, func(r *pb.Record) []string {
			return []string{
				strconv.FormatInt(r.GetSeq(), 10), show.Time(r.GetTime()), r.GetAgent(), via(r), r.GetAction(), r.GetRepo(),
				resultOf(r), strings.Join(r.GetRules(), ", "),
			}
		})
	}))
	flags := cmd.Flags()
	flags.StringVar(&filter.Agent, "agent", "", "only this `AGENT`")
	flags.StringVar(&filter.Repo, "repo", "", "only this repository, as `OWNER/NAME`")
	flags.StringVar(&filter.Rule, "rule", "", "only what this `RULE` refused or held")
	flags.StringVar(&filter.Result, "result", "", "only this `RESULT`: allowed, held, refused, done, failed or unknown")
	flags.StringVar(&since, "since", "", "only since this `TIME`: 24h, 7d, 2026-01-31 or an RFC 3339 time")
	flags.Uint16Var(&limit, "limit", 100, "at most `N` records; 0 for all")
	config.CommandLineOnly(flags, "agent", "repo")
	return a.withJSON(cmd)
}

// resultOf is a record's decision with its outcome, or with the number of calls that it counts.
func resultOf(r *pb.Record) string {
	if repeats := r.GetPayload().GetRepeats(); repeats > 0 {
		return fmt.Sprintf("%s x%d", r.GetResult(), repeats)
	}
	return strings.TrimSuffix(r.GetResult()+", "+r.GetOutcome(), ", ")
}

// via names a record's kind of gateway, and the gateway itself if it has a name.
func via(r *pb.Record) string {
	if name := r.GetPayload().GetGateway(); name != "" && name != r.GetVia() {
		return r.GetVia() + " (" + name + ")"
	}
	return r.GetVia()
}

func parseSince(text string) (*timestamppb.Timestamp, error) {
	if text == "" {
		return nil, nil
	}
	if ago, ok := parseDuration(text); ok {
		return timestamppb.New(time.Now().Add(-ago)), nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return timestamppb.New(at), nil
		}
	}
	return nil, fmt.Errorf("--since cannot be %q: write it as 24h, 7d or 2026-01-31", text)
}

func (a *app) showRecord(ctx context.Context, c client, args []string) error {
	answer, err := c.ShowRecord(ctx, &pb.ShowRecordRequest{Id: args[0]})
	if err != nil {
		return err
	}
	if a.json {
		return a.out.JSON(show.Array(answer.GetRecords()))
	}
	for i, r := range answer.GetRecords() {
		if i > 0 {
			a.out.Linef("")
		}
		a.printRecord(r)
	}
	return nil
}

func (a *app) printRecord(r *pb.Record) {
	payload, input := r.GetPayload(), r.GetPayload().GetInput()
	var files []string
	for _, file := range input.GetFiles() {
		files = append(files, file.GetPath())
	}
	result := r.GetResult()
	if payload.GetDryRun() {
		result += " (dry run)"
	}
	if payload.GetShortened() {
		result += " (this record is shortened)"
	}
	a.out.Fields(
		"Record", strconv.FormatInt(r.GetSeq(), 10), "Result", result, "Time", show.Time(r.GetTime()), "Operation", r.GetOperationId(),
		"Action", r.GetAction(), "Repository", r.GetRepo(), "Agent", r.GetAgent(), "Caller", r.GetCaller(), "Team", r.GetTeam(),
		"Via", via(r), "Policy", payload.GetRevision(), "Trace", payload.GetTraceId(),
		"Branch", input.GetBranch().GetName(), "Title", input.GetTitle(), "Labels", strings.Join(input.GetLabels(), ", "),
		"Files", strings.Join(files, ", "), "Approved by", payload.GetApprovedBy(), "Made", payload.GetMade().GetUrl(), "Detail", payload.GetDetail(),
	)
	a.out.Verdict(payload.GetVerdict())
	a.out.Quote("Body", input.GetBody())
}

func (a *app) auditExportCommand() *cobra.Command {
	var after int64
	cmd := command("export", "Print the whole record as JSON lines, oldest first", a.onStore(func(ctx context.Context, c client, _ []string) error {
		for record, err := range c.records(ctx, after) {
			if err == nil {
				err = a.out.JSONLine(record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
	cmd.Flags().Int64Var(&after, "after", 0, "only the rows after this `SEQ`")
	return a.withJSON(cmd)
}

func (c client) records(ctx context.Context, after int64) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.ExportRecords(ctx, &pb.ExportRecordsRequest{AfterSeq: after})
		for err == nil {
			var record *pb.Record
			if record, err = stream.Recv(); err == nil && !yield(record, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

func (a *app) auditVerifyCommand() *cobra.Command {
	var head string
	cmd := command("verify", "Check the audit log's hash chain, and print its head", a.onStore(func(ctx context.Context, c client, _ []string) error {
		answer, err := c.VerifyRecords(ctx, &pb.VerifyRecordsRequest{Head: head})
		if err != nil {
			return err
		}
		if a.json {
			return a.out.JSON(answer)
		}
		a.out.Linef("The chain of %d records is whole. Its head is:", answer.GetRecords())
		a.out.Linef("%s", answer.GetHead())
		return nil
	}))
	cmd.Flags().StringVar(&head, "head", "", "a `HASH` that an earlier run printed, which the chain must still contain")
	return a.withJSON(cmd)
}
