package audit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// pageRows is the default length of a page of rows. A page ends with the row that takes it past pageBytes.
const pageRows, pageBytes = 50, 4 << 20

// visibleTo returns the part of the audit log that the calling person may see: that of
// their own team, if they have one, in the repositories that they can read.
func (l *Log) visibleTo(ctx context.Context, w *facts.World, asked *pb.RecordFilter) (store.Filter, error) {
	filter := store.Filter{RecordFilter: &pb.RecordFilter{}, Team: w.Call.Caller.GetTeam()}
	proto.Merge(filter.RecordFilter, asked)
	filter.Agent, filter.Repo = strings.ToLower(strings.TrimSpace(filter.GetAgent())), strings.ToLower(strings.TrimSpace(filter.GetRepo()))
	if strings.ContainsRune(filter.GetAgent()+filter.GetRepo()+filter.GetRule(), 0) {
		return filter, fault.Invalid("the filter has a control character")
	}
	if there, err := w.In(filter.GetRepo()); err == nil {
		filter.Repo = there.Name
	}
	if w.Call.Caller.GetGrant() != "" {
		readable := map[string]bool{}
		filter.Visible = func(repo string) bool {
			if _, known := readable[repo]; !known {
				readable[repo] = w.MayRead(ctx, w.KeyOf(repo))
			}
			return readable[repo]
		}
	}
	return filter, l.Store.Flush(ctx)
}

// List returns a page of rows, newest first.
func (l *Log) List(ctx context.Context, w *facts.World, req *pb.ListRecordsRequest) (*pb.ListRecordsResponse, error) {
	filter, err := l.visibleTo(ctx, w, req.GetFilter())
	if err != nil {
		return nil, err
	}
	before, limit := int64(math.MaxInt64), int(cmp.Or(req.GetPageSize(), pageRows))
	if req.GetPageToken() != "" {
		if before, err = strconv.ParseInt(req.GetPageToken(), 10, 64); err != nil {
			return nil, fault.ErrPageToken
		}
	}
	answer, bytes := &pb.ListRecordsResponse{}, 0
	err = l.Store.Records(ctx, filter, before, func(row *pb.Record) bool {
		if rows := answer.GetRecords(); len(rows) == limit || bytes > pageBytes {
			answer.NextPageToken = strconv.FormatInt(rows[len(rows)-1].GetSeq(), 10)
			return false
		}
		withhold(row, filter)
		if !req.GetWithInputs() && row.GetPayload() != nil {
			row.Payload.Input, row.Payload.Change = nil, nil
		}
		answer.Records, bytes = append(answer.Records, row), bytes+proto.Size(row)
		return true
	})
	if err != nil {
		return nil, err
	}
	return answer, admission.Need(ctx, 3*int64(bytes)) // The rows, and their encoding.
}

// withhold takes out of a row the private repositories that the person cannot read,
// and the whole payload if its text may have come from one.
func withhold(row *pb.Record, filter store.Filter) {
	payload, hidden := row.GetPayload(), func(repo string) bool { return !filter.Shows(repo) }
	history := payload.GetInput().GetHistory()
	all := len(history.GetPrivateReads())
	if all > 0 {
		history.PrivateReads = slices.DeleteFunc(history.PrivateReads, func(read *pb.PrivateRead) bool { return hidden(read.GetRepo()) })
	}
	// A refusal before any history was looked up may quote the request.
	unsure := filter.Visible != nil && row.GetResult() == store.Refused && history == nil && payload.GetRepeats() == 0
	verdict := payload.GetVerdict()
	unpublished := row.GetResult() != store.Allowed || payload.GetApprovedBy() != "" || payload.GetDryRun() || len(verdict.GetHold()) > 0
	if unsure || len(history.GetPrivateReads()) < all && unpublished {
		row.Payload = nil
	}
	if verdict != nil {
		verdict.Warn = slices.DeleteFunc(verdict.Warn, func(v *pb.Violation) bool { return slices.ContainsFunc(v.GetSubjects().GetPrivateRepos(), hidden) })
	}
}

// Show returns the rows of one operation.
func (l *Log) Show(ctx context.Context, w *facts.World, req *pb.ShowRecordRequest) (*pb.ShowRecordResponse, error) {
	filter, err := l.visibleTo(ctx, w, nil)
	if err := cmp.Or(err, names.Plain("id", req.GetId())); err != nil {
		return nil, err
	}
	rows, err := l.Store.Operation(ctx, req.GetId())
	if err == nil && !slices.ContainsFunc(rows, filter.ShowsRow) {
		err = fault.NotFound("there is no record %q", req.GetId())
	}
	for _, row := range rows {
		withhold(row, filter)
	}
	return &pb.ShowRecordResponse{Records: rows}, err
}

// Activity counts decisions, by default those of the last week.
func (l *Log) Activity(ctx context.Context, w *facts.World, req *pb.GetActivityRequest) (*pb.GetActivityResponse, error) {
	filter, err := l.visibleTo(ctx, w, req.GetFilter())
	if err != nil {
		return nil, err
	}
	if filter.GetSince() == nil {
		filter.Since = timestamppb.New(w.Now().Add(-7 * 24 * time.Hour))
	}
	return l.Store.Activity(ctx, filter)
}

// Export sends every row after a seq, to an administrator.
func (l *Log) Export(ctx context.Context, _ *facts.World, req *pb.ExportRecordsRequest, stream grpc.ServerStream) error {
	if err := l.Store.Flush(ctx); err != nil {
		return err
	}
	return l.Store.Export(ctx, req.GetAfterSeq(), func(row *pb.Record) error { return stream.SendMsg(row) })
}

// Verify checks the chain of hashes.
func (l *Log) Verify(ctx context.Context, _ *facts.World, req *pb.VerifyRecordsRequest) (*pb.VerifyRecordsResponse, error) {
	if err := l.Store.Flush(ctx); err != nil {
		return nil, err
	}
	return l.Store.Verify(ctx, req.GetHead())
}
