"""nginx, Apache and Node on loopback, each with plain HTTP, HTTPS, and HTTPS with HTTP/2.

All serve one folder, and give /app/ to Node's application, through their proxy modules."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import until

KINDS = ["plain", "tls", "h2"]

NGINX = """daemon off; pid {folder}/nginx.pid; error_log stderr; events {{}}
http {{
  access_log off; client_max_body_size 0; large_client_header_buffers 4 64k;
  client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy;
  fastcgi_temp_path {folder}/f; uwsgi_temp_path {folder}/u; scgi_temp_path {folder}/s;
  types {{ text/html html; text/plain txt; image/svg+xml svg; }} gzip on; gzip_types text/plain;
  ssl_certificate {folder}/site.pem; ssl_certificate_key {folder}/site.pem;
  server {{
    listen 127.0.0.1:{plain}; listen 127.0.0.1:{tls} ssl; listen 127.0.0.1:{h2} ssl http2;
    root {folder}/www; absolute_redirect off;
    location /app/ {{ proxy_pass http://127.0.0.1:{app}; proxy_buffering off; }}
  }}
}}"""

APACHE = """ServerName localhost
PidFile {folder}/apache.pid
DefaultRuntimeDir {folder}
ErrorLog {folder}/apache.log
User nobody
Group nogroup
{modules}
TypesConfig /dev/null
AddType text/html .html
AddType text/plain .txt
AddType image/svg+xml .svg
AddOutputFilterByType BROTLI_COMPRESS text/plain
DocumentRoot {folder}/www
AllowEncodedSlashes NoDecode
ProxyPass /app/ http://127.0.0.1:{app}/app/ nocanon
Listen 127.0.0.1:{plain}
Listen 127.0.0.1:{tls}
Listen 127.0.0.1:{h2}
SSLCertificateFile {folder}/site.pem
<VirtualHost 127.0.0.1:{tls}>
  SSLEngine on
</VirtualHost>
<VirtualHost 127.0.0.1:{h2}>
  SSLEngine on
  Protocols h2 http/1.1
</VirtualHost>
"""
MODULES = "mpm_event authz_core mime dir filter brotli ssl http2 proxy proxy_http".split()


def free_ports():
    with ExitStack() as stack:
        return {kind: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for kind in KINDS}


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Servers:
    """`urls` maps names such as "nginx-h2" to their origins. `pem` is a certificate and its key."""

    def __init__(self, pem, files):
        self.folder = Path(tempfile.mkdtemp(prefix="mayfly-test-"))
        self.folder.chmod(0o755)
        self.processes, self.urls = [], {}
        (self.folder / "site.pem").write_text(pem)
        for name, data in files.items():
            (self.folder / "www" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "www" / name).write_bytes(data)
        ports = free_ports()
        self.start("node", ports, "node", Path(__file__).with_name("servers_node.js"), self.folder,
                   *map(str, ports.values()))
        modules = "\n".join(f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so"
                            for name in MODULES)
        common = {"folder": self.folder, "app": ports["plain"], "modules": modules}
        for name, text, *command in [
                ("nginx", NGINX, "/usr/sbin/nginx", "-e", "stderr", "-c"),
                ("apache", APACHE, "/usr/sbin/apache2", "-DFOREGROUND", "-f")]:
            ports, file = free_ports(), self.folder / f"{name}.conf"
            file.write_text(text.format(**common, **ports))
            self.start(name, ports, *command, file)

    def start(self, name, ports, *command):
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        self.processes.append(process)
        until(lambda: process.poll() is not None or all(map(is_open, ports.values())))
        assert process.poll() is None, f"{name} did not start"
        for kind, port in ports.items():
            self.urls[f"{name}-{kind}"] = f"http{'s' * (kind != 'plain')}://localhost:{port}"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            os.killpg(process.pid, signal.SIGTERM)
            process.wait()
        shutil.rmtree(self.folder)
