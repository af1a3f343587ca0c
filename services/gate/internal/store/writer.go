package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"runtime"
	"sync"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

const (
	maxBatch = 256
	// noteDelay is how long a noted record may wait for a transaction to ride in.
	noteDelay = 50 * time.Millisecond
	maxNotes  = 20_000
)

// Tx is a transaction that excludes all other changes.
type Tx struct {
	Reader
	// Now is when it began.
	Now     time.Time
	entries []*entry
	// dropped is set once it has deleted something that must leave the disk.
	dropped bool
}

// Exec runs a statement and returns the number of rows that it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	statement, err := tx.prepare(tx.ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := statement.ExecContext(tx.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Change runs change in a transaction, appends the records if it succeeds, and
// returns when all that is durable. Concurrent changes share one transaction, and
// so one disk flush. A change may therefore refuse, with a *fault.Error, only before
// it has written anything; any other error fails them all.
//
// The context counts only until the change begins: if it were abandoned halfway, its
// author would not know what is stored.
func (s *Store) Change(ctx context.Context, change func(*Tx) error, records ...*pb.Record) error {
	j := &job{change: change, done: make(chan error, 1)}
	for _, record := range records {
		e, err := newEntry(record)
		if err != nil {
			return err
		}
		j.entries = append(j.entries, e)
	}
	return s.writer.submit(ctx, j)
}

// Append makes records durable, with all that were noted before.
func (s *Store) Append(ctx context.Context, records ...*pb.Record) error {
	return s.Change(ctx, func(*Tx) error { return nil }, records...)
}

// Flush makes the noted records durable, so that readers see them.
func (s *Store) Flush(ctx context.Context) error {
	s.writer.mu.Lock()
	waiting := s.writer.waiting
	s.writer.mu.Unlock()
	if waiting == 0 {
		return nil
	}
	return s.Append(ctx)
}

// Check fails while the store does, and costs nothing otherwise.
func (s *Store) Check(ctx context.Context) error {
	s.writer.mu.Lock()
	failing := s.writer.failing
	s.writer.mu.Unlock()
	if !failing {
		return nil
	}
	return s.Ping(ctx)
}

// Note queues a record for the next transaction. It fails while the store does, so
// that calls are not served unrecorded.
func (s *Store) Note(ctx context.Context, record *pb.Record) error {
	e, err := newEntry(record)
	if err != nil {
		return err
	}
	w := s.writer
	w.mu.Lock()
	blocked := w.failing || len(w.notes) >= maxNotes
	if !blocked {
		w.waiting++
		w.notes = append(w.notes, e)
		if len(w.notes) == 1 {
			w.flush.Reset(noteDelay)
		}
	}
	w.mu.Unlock()
	if blocked {
		return s.Append(ctx, record)
	}
	return nil
}

type job struct {
	change  func(*Tx) error
	entries []*entry
	refusal error
	done    chan error
}

// writer is the one goroutine of a process that changes the database.
type writer struct {
	store      *Store
	jobs       chan *job
	flush      *time.Timer
	quit, gone chan struct{}

	conn       *sql.Conn
	statements map[string]*sql.Stmt

	mu    sync.Mutex
	notes []*entry
	// waiting also counts the notes in the transaction under way.
	waiting int
	failing bool
}

func startWriter(s *Store) *writer {
	w := &writer{store: s, jobs: make(chan *job), flush: time.NewTimer(time.Hour), quit: make(chan struct{}), gone: make(chan struct{})}
	w.flush.Stop()
	go w.run()
	return w
}

func (w *writer) submit(ctx context.Context, j *job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case w.jobs <- j:
		return unavailable(<-j.done)
	case <-ctx.Done():
		return ctx.Err()
	case <-w.gone:
		return unavailable(errors.New("the store is closed"))
	}
}

func (w *writer) stop() error {
	err := w.store.Flush(context.Background())
	close(w.quit)
	<-w.gone
	return err
}

func (w *writer) run() {
	defer close(w.gone)
	defer w.disconnect()
	for {
		var batch []*job
		select {
		case <-w.quit:
			return
		case <-w.flush.C:
		case j := <-w.jobs:
			batch = w.gather(j)
		}
		err := w.commit(batch)
		for _, j := range batch {
			if err != nil {
				j.refusal = err
			}
			j.done <- j.refusal
		}
	}
}

func (w *writer) gather(first *job) []*job {
	// Under load, let the calls that are about to ask join this transaction. When idle, it costs nothing.
	runtime.Gosched()
	batch := []*job{first}
	for len(batch) < maxBatch {
		select {
		case j := <-w.jobs:
			batch = append(batch, j)
		default:
			return batch
		}
	}
	return batch
}

func (w *writer) commit(batch []*job) error {
	w.mu.Lock()
	notes := w.notes
	w.notes = nil
	w.flush.Stop()
	w.mu.Unlock()

	err := w.transact(batch, notes)
	if err != nil {
		w.disconnect()
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.failing = err != nil
	if w.failing && len(notes) > 0 {
		w.notes = append(notes, w.notes...)
		w.flush.Reset(time.Second)
	}
	w.waiting = len(w.notes)
	return err
}

func (w *writer) transact(batch []*job, notes []*entry) (err error) {
	ctx, cancel := w.store.bounded(context.Background())
	defer cancel()
	if err := w.begin(ctx); err != nil {
		return err
	}
	tx := &Tx{Reader: Reader{ctx, w.prepare}, Now: w.store.now(), entries: notes}
	for _, j := range batch {
		j.refusal = j.change(tx)
		if _, refused := errors.AsType[*fault.Error](j.refusal); j.refusal != nil && !refused {
			return j.refusal
		}
		if j.refusal == nil {
			tx.entries = append(tx.entries, j.entries...)
		}
	}
	if err := tx.extendChain(); err != nil {
		return err
	}
	if _, err = w.conn.ExecContext(ctx, "COMMIT"); err != nil {
		return err
	}
	if tx.dropped && w.store.dialect.scrub != "" {
		_, _ = w.conn.ExecContext(ctx, w.store.dialect.scrub) // The change is durable, and later writes overwrite the journal too.
	}
	for _, e := range tx.entries {
		w.store.Appended.WithLabelValues(e.result).Add(float64(e.calls))
	}
	return nil
}

func (w *writer) begin(ctx context.Context) (err error) {
	if w.conn != nil {
		// The database may have restarted since this connection was last used.
		if _, err = w.conn.ExecContext(ctx, w.store.dialect.begin); err == nil || !w.store.dialect.remote {
			return err
		}
		w.disconnect()
	}
	if w.conn, err = w.store.db.Conn(ctx); err != nil {
		return err
	}
	w.statements = map[string]*sql.Stmt{}
	_, err = w.conn.ExecContext(ctx, w.store.dialect.begin)
	return err
}

func (w *writer) prepare(ctx context.Context, query string) (statement *sql.Stmt, err error) {
	if statement = w.statements[query]; statement == nil {
		statement, err = w.conn.PrepareContext(ctx, query)
		w.statements[query] = statement
	}
	return statement, err
}

// disconnect throws the connection away, which rolls back whatever it had begun.
func (w *writer) disconnect() {
	if w.conn == nil {
		return
	}
	for _, statement := range w.statements {
		if statement != nil {
			_ = statement.Close()
		}
	}
	_ = w.conn.Raw(func(any) error { return driver.ErrBadConn })
	w.conn = nil
}
