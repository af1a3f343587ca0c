package gitcache

import (
	"bytes"
	"crypto/rand"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADownloadIsWholeWhereverTheDiskRunsOut(t *testing.T) {
	data := make([]byte, 1<<20)
	_, _ = rand.Read(data)
	cache, err := Open(Options{Dir: t.TempDir()})
	require.NoError(t, err)
	for _, disk := range []int64{0, maxSpoolMemory / 2, 2 * maxSpoolMemory, 1 << 20} {
		cache.downloads.share = disk
		var got bytes.Buffer
		d := cache.startDownload("one", &got)
		for piece := range slices.Chunk(data, 10_000) {
			_, err := d.Write(piece)
			require.NoError(t, err)
		}
		require.NoError(t, d.finish())
		require.True(t, bytes.Equal(data, got.Bytes()), disk)
		require.Empty(t, cache.downloads.bySender)
	}

	client, to := io.Pipe()
	d := cache.startDownload("one", to)
	_, err = d.Write(data)
	require.NoError(t, err, "git does not wait for the client")
	require.NoError(t, client.Close())
	require.ErrorIs(t, d.finish(), io.ErrClosedPipe)
}
