package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
)

const (
	linkColumns = `seq, at, operation, result, action, caller, agent, team, via, repo, rules, digest, hash`
	// entryColumns has only small payloads, so that a page of entries is small. withPayload loads the others, one at a time.
	entryColumns = linkColumns + `, coalesce(length(payload), 0), CASE WHEN length(payload) <= 16384 THEN payload END`
	pageEntries  = 200

	// maxLoadedBytes is the largest payload that is decoded. Only a store of format 2 or older has any above MaxPayloadBytes.
	maxLoadedBytes = 32 << 20
)

// entry is a row of the audit log, as stored.
type entry struct {
	seq, at                                                          int64
	operation, result, action, caller, agent, team, via, repo, rules string
	digest, hash, payload                                            []byte
	// calls is how many a new entry stands for.
	calls int64
	// size and outcome are read with a stored one. The size is that of its payload.
	size    int64
	outcome string
}

func newEntry(r *pb.Record) (*entry, error) {
	payload, err := proto.MarshalOptions{}.MarshalAppend([]byte{}, Shorten(r.GetPayload(), MaxPayloadBytes))
	digest := sha256.Sum256(payload)
	return &entry{
		at: r.GetTime().AsTime().UnixMicro(), operation: r.GetOperationId(), result: r.GetResult(), action: r.GetAction(),
		caller: r.GetCaller(), agent: r.GetAgent(), team: r.GetTeam(), via: r.GetVia(), repo: r.GetRepo(),
		rules: strings.Join(r.GetRules(), " "), digest: digest[:], payload: payload, calls: max(r.GetPayload().GetRepeats(), 1),
	}, err
}

// entries reads rows of the audit log. The outcome is an expression in SQL.
func (s *Store) entries(ctx context.Context, outcome, where string, args ...any) (entries []*entry, err error) {
	err = s.each(ctx, `SELECT `+entryColumns+`, `+outcome+` FROM records WHERE `+where, args, func(rows *sql.Rows) error {
		e := &entry{}
		entries = append(entries, e)
		return rows.Scan(&e.seq, &e.at, &e.operation, &e.result, &e.action, &e.caller, &e.agent, &e.team, &e.via, &e.repo, &e.rules,
			&e.digest, &e.hash, &e.size, &e.payload, &e.outcome)
	})
	return entries, err
}

// withPayload lends an entry's payload to use, whatever its size.
func (s *Store) withPayload(ctx context.Context, e *entry, use func(payload []byte) error) error {
	if int64(len(e.payload)) == e.size {
		return use(e.payload)
	}
	giveBack, err := admission.Borrow(ctx, loadFactor*e.size)
	if err != nil {
		return err
	}
	defer giveBack()
	var payload []byte
	if _, err := s.one(ctx, `SELECT payload FROM records WHERE seq = $1`, []any{e.seq}, &payload); err != nil {
		return err
	}
	return use(payload)
}

// record returns an entry with a payload of at most MaxPayloadBytes.
func (s *Store) record(ctx context.Context, e *entry) (*pb.Record, error) {
	r := &pb.Record{
		Seq: e.seq, Time: timestamp(e.at), OperationId: e.operation, Result: e.result, Action: e.action,
		Caller: e.caller, Agent: e.agent, Team: e.team, Via: e.via, Repo: e.repo, Rules: strings.Fields(e.rules),
		PayloadSha256: hex.EncodeToString(e.digest), Hash: hex.EncodeToString(e.hash), Outcome: e.outcome,
	}
	if e.size > maxLoadedBytes {
		r.Payload = &pb.Payload{Shortened: true, InputShortened: true}
		return r, nil
	}
	return r, s.withPayload(ctx, e, func(data []byte) error {
		if len(data) == 0 {
			return nil
		}
		payload := &pb.Payload{}
		if err := proto.Unmarshal(data, payload); err != nil {
			return broken("the payload of record %d is unreadable", e.seq)
		}
		r.Payload = Shorten(payload, MaxPayloadBytes)
		return nil
	})
}
