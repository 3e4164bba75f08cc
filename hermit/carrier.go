package hermit

import "context"

// A Carrier is a Host whose conversations can be taken to another folder, home
// or machine.
type Carrier interface {
	// Storage says where the CLI keeps its files for sessions with this Spec.Env.
	Storage(env []string) (Storage, error)

	// Pack lists the files that it takes to go on with c.Sessions, and those of
	// the sessions that it found. No file holds a login, and some may not exist.
	Pack(ctx context.Context, c Cargo) (files []Parcel, found []string, err error)

	// Unpack takes regular files under the names that Pack gave them, and says
	// where each belongs. It refuses a name that Pack could not have given.
	Unpack(ctx context.Context, c Cargo, files []Parcel) (Delivery, error)
}

// Storage is where a CLI keeps its files.
type Storage struct {
	// Home is the folder, as in [LedgerEntry.Home].
	Home string
	// Private lists what must not be copied from it: logins, records of processes,
	// and what only [Carrier.Pack] can carry. Each is a path from Home, whose last
	// element is a pattern for [filepath.Match].
	Private []string
}

// A Cargo says which conversations to carry, and from or to where.
type Cargo struct {
	// Home is a [Storage.Home], and Dir the working directory, free of links.
	Home, Dir string
	Sessions  []string
	// Scratch is a private folder for files that the Carrier has to make. The
	// caller removes it.
	Scratch string
	// FindOnly asks Pack just which of the sessions could be resumed in Dir, which
	// may cost far less than listing their files.
	FindOnly bool
}

// A Parcel is a file, or from [Carrier.Pack] also a folder, on its way.
type Parcel struct {
	// Name is a relative path with slashes, which is the same on every machine.
	Name string
	// Path is where it is now.
	Path string
}

// A Delivery is how conversations get into a CLI's storage.
type Delivery struct {
	// Files are for the caller to put in place. Each Name is a path from Cargo.Home.
	Files []Parcel
	// Undo, if set, takes back what the Carrier has stored by itself. Call it
	// after an error too.
	Undo func() error
	// Shared says that it found one of those conversations already there.
	Shared bool
	// Renamed has the new id of each session that could not keep its own.
	Renamed map[string]string
}
