package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	filesBucket = "hermit-files"
	// The store is as large as the server has room for, between these.
	mostFileBytes  = 4 << 30
	leastFileBytes = 32 << 20
	// fileLife removes what a crash left behind. All else is deleted after use.
	fileLife = 24 * time.Hour

	// sliceBytes is the size of one object. The client has a whole object under way at once.
	sliceBytes = 4 << 20
	sliceLimit = 2 * time.Minute
	// inlineBytes is the most that travels in a message, and not as a parcel.
	inlineBytes = 256 << 10

	// errCodeNoStorage is the server's, for a stream that could outgrow its disk.
	errCodeNoStorage jetstream.ErrorCode = 10047
	// errCodeNoPeer is what a NATS cluster says instead.
	errCodeNoPeer jetstream.ErrorCode = 10005
	// errCodeNotStored is for any message that a stream does not take.
	errCodeNotStored jetstream.ErrorCode = 10077
)

// A parcel is content in the object store, as objects named Name.0, Name.1 and so on.
type parcel struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func newParcelName() string { return rand.Text() }

func (p parcel) slices() int        { return int((p.Size + sliceBytes - 1) / sliceBytes) }
func (p parcel) slice(i int) string { return p.Name + "." + strconv.Itoa(i) }

func (p parcel) check(limit int64) error {
	if p.Name == "" || len(p.Name) > 100 || p.Size < 0 || p.Size > limit {
		return fmt.Errorf("a parcel of %d bytes, named %.100q, is not allowed", p.Size, p.Name)
	}
	return nil
}

func (d *depot) setUpFiles() (err error) {
	config := jetstream.ObjectStoreConfig{Bucket: filesBucket, TTL: fileLife, Replicas: d.settings.Replicas}
	for d.capacity = mostFileBytes; ; d.capacity /= 2 {
		config.MaxBytes = d.capacity
		d.files, err = d.js.CreateOrUpdateObjectStore(d.ctx, config)
		refusal, ok := errors.AsType[*jetstream.APIError](err)
		if !ok || refusal.ErrorCode != errCodeNoStorage && refusal.ErrorCode != errCodeNoPeer || d.capacity <= leastFileBytes {
			return err
		}
	}
}

// put stores all of src. If it fails, it tries to leave nothing.
func (d *depot) put(ctx context.Context, name string, src io.Reader) (p parcel, err error) {
	p.Name = name
	var slice bytes.Buffer
	for i := 0; err == nil; i++ {
		slice.Reset()
		var n int64
		if n, err = slice.ReadFrom(io.LimitReader(src, sliceBytes)); err != nil {
			break
		}
		if n == 0 {
			return p, nil
		}
		p.Size += n
		if limit := min(hermit.MaxFile, d.capacity-sliceBytes); p.Size > limit {
			err = fmt.Errorf("the file is %w for the cluster's server, which takes %d MiB", hermit.ErrTooLarge, limit>>20)
			break
		}
		err = d.putSlice(ctx, p.slice(i), &slice)
	}
	d.drop(p)
	return parcel{}, err
}

// A transitError is a failure of the server or the way to it, and not of either end.
type transitError struct{ error }

func (e transitError) Unwrap() []error { return []error{errTransit, e.error} }

// errFull lasts until other files have crossed, or fileLife has removed them.
var errFull error = transitError{errors.New("the object store on the cluster's server is full")}

func (d *depot) putSlice(ctx context.Context, name string, src io.Reader) error {
	ctx, done := d.bind(ctx, sliceLimit)
	defer done()
	_, err := d.files.Put(ctx, jetstream.ObjectMeta{Name: name}, src)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == errCodeNotStored && strings.Contains(refusal.Description, "maximum bytes") {
		return errFull
	}
	if d.check(err) != nil {
		return transitError{fmt.Errorf("the cluster's server did not take a file: %w", err)}
	}
	return nil
}

// get writes a parcel to w.
func (d *depot) get(ctx context.Context, p parcel, w io.Writer) error {
	for i := range p.slices() {
		data, err := d.getSlice(ctx, p.slice(i), min(sliceBytes, p.Size-int64(i)*sliceBytes))
		if d.check(err) != nil {
			return transitError{fmt.Errorf("the cluster's server did not give a file: %w", err)}
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}

func (d *depot) getSlice(ctx context.Context, name string, size int64) ([]byte, error) {
	ctx, done := d.bind(ctx, sliceLimit)
	defer done()
	// The client's reader heeds only the deadline once it waits, so it waits alone.
	type outcome struct {
		data []byte
		err  error
	}
	read := make(chan outcome, 1)
	go func() {
		object, err := d.files.Get(ctx, name)
		if err != nil {
			read <- outcome{err: err}
			return
		}
		defer object.Close()
		data, err := io.ReadAll(io.LimitReader(object, size+1))
		if err == nil && int64(len(data)) != size {
			err = io.ErrUnexpectedEOF
		}
		read <- outcome{data, err}
	}()
	select {
	case o := <-read:
		return o.data, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// drop deletes a parcel if it can. fileLife sees to the rest.
func (d *depot) drop(p parcel) {
	for i := range p.slices() {
		if err := d.files.Delete(d.ctx, p.slice(i)); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
			return
		}
	}
}
