package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	remoteTimeout = 15 * time.Second
	// loadFactor is the memory that a stored message takes, per byte, as it passes through the driver and is decoded.
	loadFactor = 3
)

// Reader runs queries: on the pool, or inside a transaction.
type Reader struct {
	ctx     context.Context
	prepare func(ctx context.Context, query string) (*sql.Stmt, error)
}

// Each calls row for each row of the query.
func (r Reader) Each(query string, args []any, row func(*sql.Rows) error) error {
	statement, err := r.prepare(r.ctx, query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(r.ctx, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// One scans the only row of the query, and reports whether there was one.
func (r Reader) One(query string, args []any, into ...any) (found bool, err error) {
	err = r.Each(query, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(into...)
	})
	return found && err == nil, err
}

// Read runs queries outside any transaction.
func (s *Store) Read(ctx context.Context, queries func(Reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	bounded, cancel := s.bounded(ctx)
	defer cancel()
	err := queries(Reader{bounded, s.prepare})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return unavailable(err)
}

func (s *Store) one(ctx context.Context, query string, args []any, into ...any) (found bool, err error) {
	err = s.Read(ctx, func(r Reader) error {
		found, err = r.One(query, args, into...)
		return err
	})
	return found, err
}

func (s *Store) each(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	return s.Read(ctx, func(r Reader) error { return r.Each(query, args, row) })
}

// bounded is the context of one use of the database. SQLite is not interrupted: its queries
// are short, and watching a context would cost a goroutine for each.
func (s *Store) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.dialect.remote {
		return context.WithTimeout(ctx, remoteTimeout)
	}
	return context.WithoutCancel(ctx), func() {}
}

func (s *Store) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	known, ok := s.statements.Load(query)
	if !ok {
		statement, err := s.db.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		if known, ok = s.statements.LoadOrStore(query, statement); ok {
			_ = statement.Close()
		}
	}
	return known.(*sql.Stmt), nil
}

// Column lets a protobuf message be an argument or a destination of a query.
type Column struct{ proto.Message }

// Value encodes the message.
func (c Column) Value() (driver.Value, error) {
	return proto.MarshalOptions{}.MarshalAppend([]byte{}, c.Message)
}

// Scan decodes the message. NULL is an empty one.
func (c Column) Scan(src any) error {
	data, ok := src.([]byte)
	if !ok && src != nil {
		return errors.New("a stored message is not binary")
	}
	return proto.Unmarshal(data, c.Message)
}

func timestamp(micros int64) *timestamppb.Timestamp {
	return timestamppb.New(time.UnixMicro(micros))
}
