package hermit_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

type plainHost struct{ hermit.Host }

type forkingHost struct{ hermit.Host }

func (forkingHost) Check(spec hermit.Spec) error { return spec.Only(hermit.FeatureFork) }

type wrappingHost struct{ hermit.Host }

func (h wrappingHost) Unwrap() hermit.Host { return h.Host }

func TestCheckNamesTheFeatureThatAHostLacks(t *testing.T) {
	is := is.New(t)
	is.NoErr(hermit.Check(plainHost{}, hermit.Spec{Model: "m", Resume: "id", Stream: true}))
	for feature, spec := range map[hermit.Feature]hermit.Spec{
		hermit.FeatureInstructions: {Instructions: "Be brief."},
		hermit.FeatureMCP:          {MCP: []hermit.MCPServer{{Name: "a"}}},
		hermit.FeatureEffort:       {Effort: hermit.LowEffort},
		hermit.FeatureFolders:      {Folders: []string{"a"}},
		hermit.FeatureFork:         {Fork: true},
	} {
		err := hermit.Check(plainHost{}, spec)
		is.True(errors.Is(err, errors.ErrUnsupported))
		is.True(strings.Contains(err.Error(), "Spec."+string(feature)))
		is.Equal(hermit.Check(wrappingHost{wrappingHost{forkingHost{}}}, spec) == nil, feature == hermit.FeatureFork)
	}
}

func TestHostAsLooksThroughWrappers(t *testing.T) {
	is := is.New(t)
	inner := forkingHost{plainHost{}}
	found, ok := hermit.HostAs[hermit.Checker](wrappingHost{wrappingHost{inner}})
	is.True(ok && found == inner)
	_, ok = hermit.HostAs[hermit.Checker](wrappingHost{plainHost{inner}})
	is.True(!ok) // one with no Unwrap hides it
	_, ok = hermit.HostAs[hermit.Checker](wrappingHost{})
	is.True(!ok)
}

func TestResolveChecksTheFeatures(t *testing.T) {
	is := is.New(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	is.NoErr(err)
	is.NoErr(os.Mkdir(filepath.Join(dir, "lib"), 0o700))
	is.NoErr(os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))

	folders := []string{"lib"}
	spec, err := hermit.Spec{Dir: dir, Folders: folders}.Resolve()
	is.NoErr(err)
	is.Equal(spec.Folders, []string{filepath.Join(dir, "lib")})
	is.Equal(folders, []string{"lib"}) // the caller's own

	server := hermit.MCPServer{Name: "kit", URL: "http://localhost"}
	for cause, spec := range map[string]hermit.Spec{
		"absent":       {Folders: []string{"absent"}},
		"not a folder": {Folders: []string{"file"}},
		"empty":        {Folders: []string{""}},
		"Spec.Resume":  {Fork: true},
		"NUL":          {Instructions: "a\x00"},
		"same name":    {MCP: []hermit.MCPServer{server, server}},
	} {
		spec.Dir = dir
		_, err := spec.Resolve()
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", cause, err)
		}
	}
}
