// Package store keeps all state that gates share, in SQLite or PostgreSQL. The two
// differ only in how they are opened and locked: every change runs in a transaction
// that excludes all other changes, by any process, so the logic is written once.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/prometheus/client_golang/prometheus"
	_ "modernc.org/sqlite" // the "sqlite" driver

	"forgegate/services/gate/internal/fault"
)

// Store is safe for concurrent use.
type Store struct {
	// Appended counts the records that this process has made durable, by result.
	Appended *prometheus.CounterVec

	db         *sql.DB
	dialect    dialect
	now        func() time.Time
	statements sync.Map // query → *sql.Stmt
	writer     *writer
}

type dialect struct {
	// begin starts a transaction and waits until it is the only one that writes.
	begin string
	// bigint is the type of a 64-bit key. SQLite keeps rows in key order only under the name INTEGER.
	bigint string
	// scrub, if set, takes deleted data out of the journal.
	scrub string
	// remote is set for a server, which can hang.
	remote bool
}

var (
	sqlite   = dialect{begin: "BEGIN IMMEDIATE", bigint: "INTEGER", scrub: "PRAGMA wal_checkpoint(TRUNCATE)"}
	postgres = dialect{begin: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(8470)", bigint: "BIGINT", remote: true}
)

// Open opens the store at a postgres:// address, or without one the SQLite file in
// dir, and brings its schema up to date.
func Open(ctx context.Context, address, dir string, now func() time.Time) (*Store, error) {
	if address != "" {
		return openPostgres(ctx, address, now)
	}
	path, err := filepath.Abs(filepath.Join(dir, "forgegate.db"))
	if err != nil {
		return nil, err
	}
	s, err := openSQLite(ctx, path, now)
	if err != nil {
		return nil, fmt.Errorf("open the store %s: %w", path, err)
	}
	return s, nil
}

func openSQLite(ctx context.Context, path string, now func() time.Time) (*Store, error) {
	// SQLite does not wait for another process while it switches a new file to WAL.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer func() { _ = lock.Unlock() }()
	// SQLite would create the file readable by all, and gives its journals the same mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{
		"_pragma": {"busy_timeout(15000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)", "secure_delete(ON)",
			"journal_size_limit(67108864)", "wal_autocheckpoint(4000)"},
	}.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	return open(ctx, db, sqlite, now)
}

func openPostgres(ctx context.Context, address string, now func() time.Time) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil || !strings.HasPrefix(address, "postgres") {
		// The parser's own error may quote the password.
		return nil, errors.New("the store's address is not a URL such as postgres://user@host:5432/forgegate; leave it out to use SQLite in the data folder")
	}
	config.RuntimeParams["synchronous_commit"] = "on"
	// A replica that freezes while it holds the lock must not stop the others for long.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = "10s"
	s, err := open(ctx, stdlib.OpenDB(*config), postgres, now)
	if err != nil {
		return nil, fmt.Errorf("open the store on %s: %w", config.Host, err)
	}
	return s, nil
}

func open(ctx context.Context, db *sql.DB, d dialect, now func() time.Time) (*Store, error) {
	const connections = 8
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	s := &Store{db: db, dialect: d, now: now, Appended: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "forgegate_records_total", Help: "Decisions (allowed, held, refused) and outcomes (done, failed, unknown).",
	}, []string{"result"})}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.writer = startWriter(s)
	return s, nil
}

// Close writes the records that are still queued.
func (s *Store) Close() error {
	return errors.Join(s.writer.stop(), s.db.Close())
}

// Ping reports whether the store takes changes.
func (s *Store) Ping(ctx context.Context) error {
	return s.Change(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`UPDATE chain SET seq = seq`)
		return err
	})
}

// unavailable hides a database's error from callers, and keeps it for the log.
func unavailable(err error) error {
	if _, told := errors.AsType[*fault.Error](err); err == nil || told {
		return err
	}
	return fmt.Errorf("%w: %w", fault.Later(2*time.Second, "the gate cannot use its store"), err)
}
