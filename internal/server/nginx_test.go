package server

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// startNginx runs the cache that docs/deploying.md gives, at address and in front of upstream.
func startNginx(t *testing.T, program, address, upstream string) {
	docs, err := os.ReadFile(testtables.Testdata(t, "..", "docs", "deploying.md"))
	must(t, err)
	documented := regexp.MustCompile("(?s)```nginx\\s(proxy_cache_path.*?)```").FindSubmatch(docs)
	if documented == nil {
		t.Fatal("docs/deploying.md has no cache configuration")
	}
	dir := t.TempDir()
	configuration := "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;\n"
	if os.Geteuid() == 0 { // nginx would give its folders to a user that may not exist
		configuration = "user root; " + configuration
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		configuration += kind + "_temp_path " + kind + ";\n"
	}
	local := strings.NewReplacer("/var/cache/nginx", dir, "127.0.0.1:8080", upstream, "127.0.0.1:8081", address)
	must(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(configuration+local.Replace(string(documented[1]))+"}"), 0o600))

	ctx, stop := context.WithCancel(context.Background())
	nginx := exec.CommandContext(ctx, program, "-e", "stderr", "-p", dir, "-c", "nginx.conf")
	nginx.Stderr = os.Stderr
	must(t, nginx.Start())
	t.Cleanup(func() {
		stop()
		_ = nginx.Wait()
	})
	eventually(t, "nginx listening", func() bool {
		_, err := try(ctx, http.MethodGet, "http://"+address+"/healthz", "")
		return err == nil
	})
}

// photos changes a table whose pictures lie in a data file, in a packed file and in an ordinary column.
const photos = `
import datetime, random, struct, sys, zlib, lance, pyarrow as pa
path, step = sys.argv[1:]
def png(seed, side):
    chunk = lambda data: struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))
    noise = random.Random(seed)
    pixels = b"".join(b"\0" + noise.randbytes(3 * side) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + zlib.compress(pixels, 1)) + chunk(b"IEND")
def rows(ids):
    images = [png(i, 700 if i == 0 else 160 if i % 2 else 40) for i in ids]
    return pa.table({"id": list(ids), "image": lance.blob_array(images), "icon": [png(-i, 8) for i in ids]})
if step == "write":
    lance.write_dataset(rows(range(30)), path, data_storage_version="2.2")
elif step == "append":
    lance.write_dataset(rows([100]), path, mode="append")
elif step == "delete other rows":
    lance.dataset(path).delete("id >= 26")
elif step == "add a column":
    lance.dataset(path).add_columns({"twice": "id * 2"})
else:
    assert lance.dataset(path).cleanup_old_versions(datetime.timedelta(0), delete_unverified=True).old_versions == 3
`

func TestGridStaysCachedBehindNginx(t *testing.T) {
	program, err := exec.LookPath("nginx")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/nginx"); err != nil {
			t.Skip("needs nginx")
		}
	}
	table := t.TempDir() + "/photos.lance"
	testtables.Python(t, photos, table, "write")
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	proxy := free.Addr().String()
	s := start(t, filepath.Dir(table), func(s *setup) { s.URLs.PublicURL = "http://" + proxy })
	must(t, free.Close())
	startNginx(t, program, proxy, s.address().String())

	const cells = 24
	grid := func() (urls []string) {
		page := s.query(`{ table(name: "photos") { rows(first: %d) { nodes {
			image: blob(column: "image") { ... on Media { url thumbnailUrl(size: 32) image(width: 16) { url } } }
			icon: blob(column: "icon") { ... on Media { url } } } } } }`, cells)
		for row := range cells {
			for _, field := range []string{"image.url", "image.thumbnailUrl", "image.image.url", "icon.url"} {
				urls = append(urls, page.at(fmt.Sprintf("data.table.rows.nodes.%d.%s", row, field)))
			}
		}
		return urls
	}
	direct := func(url string) string { return strings.Replace(url, "http://"+proxy, s.URL(), 1) }
	awaitQuietHour()
	var bodies [][]byte
	for _, url := range grid() {
		bodies = append(bodies, get(t, url).want(t, http.StatusOK, "X-Cache", "MISS").body)
	}
	for _, step := range []string{"append", "delete other rows", "add a column", "clean up"} {
		testtables.Python(t, photos, table, step)
		for i, url := range grid() {
			if r := get(t, url); r.header.Get("X-Cache") != "HIT" || !bytes.Equal(r.body, bodies[i]) {
				t.Fatalf("after the step %q, URL %d gave %d and %s", step, i, r.status, r.header.Get("X-Cache"))
			}
			get(t, direct(url)).want(t, http.StatusOK).wantBody(t, bodies[i]) // the cache hides no URL that has ended
		}
	}

	const slice = 1 << 20
	large := grid()[0]
	get(t, large, "Range", fmt.Sprintf("bytes=%d-%d", slice-5, slice+4)).
		want(t, http.StatusPartialContent, "X-Cache", "HIT").wantBody(t, bodies[0][slice-5:slice+5])
	for range 2 {
		get(t, large+"A").want(t, http.StatusForbidden, "X-Cache", "MISS")
	}
}
