package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// stretch is how many consecutive records share their rows in the activity table.
const stretch = 2048

// link returns the entry's hash: SHA-256 over the previous hash, seq and time as
// big-endian 64-bit numbers, each text column after its 64-bit length, and the
// payload's digest. The payload itself is left out so that retention can drop it.
func (e *entry) link(previous []byte) []byte {
	data := append(make([]byte, 0, 512), previous...)
	data = binary.BigEndian.AppendUint64(data, uint64(e.seq))
	data = binary.BigEndian.AppendUint64(data, uint64(e.at))
	for _, text := range [...]string{e.operation, e.result, e.action, e.caller, e.agent, e.team, e.via, e.repo, e.rules} {
		data = append(binary.BigEndian.AppendUint64(data, uint64(len(text))), text...)
	}
	hash := sha256.Sum256(append(data, e.digest...))
	return hash[:]
}

type activityKey struct {
	stretch, hour                   int64
	rule, result, agent, team, repo string
}

// extendChain appends the transaction's entries to the audit log.
func (tx *Tx) extendChain() error {
	if len(tx.entries) == 0 {
		return nil
	}
	var seq int64
	var hash []byte
	if _, err := tx.One(`SELECT seq, hash FROM chain`, nil, &seq, &hash); err != nil {
		return err
	}
	counts := map[activityKey]int64{}
	for _, e := range tx.entries {
		seq++
		e.seq = seq
		hash = e.link(hash)
		_, err := tx.Exec(`INSERT INTO records (`+linkColumns+`, payload) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`,
			e.seq, e.at, e.operation, e.result, e.action, e.caller, e.agent, e.team, e.via, e.repo, e.rules, e.digest, hash, e.payload)
		if err != nil {
			return err
		}
		key := activityKey{seq / stretch, e.at - e.at%time.Hour.Microseconds(), "", e.result, e.agent, e.team, e.repo}
		counts[key] += e.calls
		for key.rule = range strings.FieldsSeq(e.rules) {
			counts[key] += e.calls
		}
	}
	for k, n := range counts {
		_, err := tx.Exec(`INSERT INTO activity VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (stretch, hour, rule, result, agent, team, repo) DO UPDATE SET records = activity.records + $8`,
			k.stretch, k.hour, k.rule, k.result, k.agent, k.team, k.repo, n)
		if err != nil {
			return err
		}
	}
	_, err := tx.Exec(`UPDATE chain SET seq = $1, hash = $2`, seq, hash)
	return err
}

// walk visits the entries after a seq in order, in short reads that hold nothing up.
func (s *Store) walk(ctx context.Context, after int64, visit func(*entry) error) error {
	for {
		entries, err := s.entries(ctx, `''`, `seq > $1 ORDER BY seq LIMIT $2`, after, pageEntries)
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, e := range entries {
			if err := visit(e); err != nil {
				return err
			}
			after = e.seq
		}
	}
}

// Export visits the records after a seq, oldest first.
func (s *Store) Export(ctx context.Context, after int64, visit func(*pb.Record) error) error {
	return s.walk(ctx, after, func(e *entry) error {
		record, err := s.record(ctx, e)
		if err != nil {
			return err
		}
		return visit(record)
	})
}

// Verify checks the whole chain, and that it contains the hash `kept` if that is given.
func (s *Store) Verify(ctx context.Context, kept string) (*pb.VerifyRecordsResponse, error) {
	var end int64
	var endHash []byte
	if _, err := s.one(ctx, `SELECT seq, hash FROM chain`, nil, &end, &endHash); err != nil {
		return nil, err
	}
	var last entry
	var lastDropped, mayDrop int64
	found := kept == ""
	err := s.walk(ctx, 0, func(e *entry) error {
		var intact, dropped bool
		err := s.withPayload(ctx, e, func(payload []byte) error {
			digest := sha256.Sum256(payload)
			intact, dropped = bytes.Equal(digest[:], e.digest), len(payload) == 0
			return nil
		})
		switch {
		case err != nil:
			return err
		case e.seq != last.seq+1:
			return broken("record %d is missing", last.seq+1)
		case !bytes.Equal(e.link(last.hash), e.hash), !intact && !dropped, e.seq == end && !bytes.Equal(e.hash, endHash):
			return broken("record %d was changed", e.seq)
		case !intact:
			lastDropped = e.seq
		}
		if e.action == actionRetention {
			mayDrop, _ = strconv.ParseInt(e.operation, 10, 64)
		}
		found = found || strings.EqualFold(hex.EncodeToString(e.hash), kept)
		last = *e
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case last.seq < end:
		return nil, broken("records %d to %d are missing from its end", last.seq+1, end)
	case lastDropped > mayDrop:
		return nil, broken("the payload of record %d was removed, and not by retention", lastDropped)
	case !found:
		return nil, broken("it does not contain the head %.64s, so it was cut or rewritten since", kept)
	}
	return &pb.VerifyRecordsResponse{Records: last.seq, Head: hex.EncodeToString(last.hash)}, nil
}

func broken(format string, args ...any) error {
	return fault.New(codes.DataLoss, "the audit record is broken: "+format, args...)
}
