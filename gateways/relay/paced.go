package relay

import (
	"io"
	"net/http"
	"slices"
	"time"

	"forgegate/fair"
)

// lingering is how long the rest of a body is awaited after an early answer, so that the client gets to read that.
const lingering = time.Second

// Paced ends the requests of clients that send or read too slowly. An answer that comes
// before the body has been read, such as a 401, goes out at once and ends the connection.
func Paced(patience time.Duration, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := &paced{ResponseWriter: w, ReadCloser: r.Body, control: http.NewResponseController(w), unread: r.ContentLength != 0}
		p.in.Patience, p.out.Patience = patience, patience
		r = r.WithContext(r.Context()) // The server looks at the body of its own copy.
		r.Body = p
		next.ServeHTTP(p, r)
		p.start()
		if p.unread {
			_ = p.control.SetReadDeadline(time.Now().Add(lingering))
		}
		_ = p.control.SetWriteDeadline(time.Now().Add(patience))
	})
}

// paced is both sides of one request.
type paced struct {
	http.ResponseWriter
	io.ReadCloser
	control *http.ResponseController
	in, out fair.Pace
	unread  bool
}

func (p *paced) Read(data []byte) (int, error) {
	// At the body's end the server lifts the deadline, and goes on reading to notice a client that leaves.
	if !p.unread {
		return 0, io.EOF
	}
	start := time.Now()
	_ = p.control.SetReadDeadline(start.Add(p.in.Allows(0)))
	n, err := p.ReadCloser.Read(data)
	p.in.Took(n, time.Since(start))
	p.unread = err != io.EOF
	return n, err
}

// start keeps the server from waiting for the rest of the body before it answers.
func (p *paced) start() {
	if p.unread {
		p.Header().Set("Connection", "close")
	}
}

func (p *paced) WriteHeader(status int) {
	p.start()
	p.ResponseWriter.WriteHeader(status)
}

// Write goes in pieces, or a client could be silent for as long as all of a large answer may take.
func (p *paced) Write(data []byte) (written int, err error) {
	p.start()
	for piece := range slices.Chunk(data, 256<<10) {
		start := time.Now()
		_ = p.control.SetWriteDeadline(start.Add(p.out.Allows(len(piece))))
		n, err := p.ResponseWriter.Write(piece)
		p.out.Took(n, time.Since(start))
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (p *paced) Unwrap() http.ResponseWriter { return p.ResponseWriter }
