package store

import (
	"context"
	"crypto/sha256"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
)

// AppendWhole appends a record of any size, as a gate with store format 2 does.
func (s *Store) AppendWhole(ctx context.Context, record *pb.Record) error {
	e, err := newEntry(record)
	if err != nil {
		return err
	}
	if e.payload, err = proto.Marshal(record.GetPayload()); err != nil {
		return err
	}
	digest := sha256.Sum256(e.payload)
	e.digest = digest[:]
	return s.Change(ctx, func(tx *Tx) error {
		tx.entries = append(tx.entries, e)
		return nil
	})
}
