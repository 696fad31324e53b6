"""Web servers under load on loopback. Started by root, their workers change to another user."""

import signal

from hosting import Case, each

PAGE = "seq 20000 > page.txt"
LIBRARIES = {"LD_LIBRARY_PATH": "$UNPACKED_LIBRARIES"}

NGINX = """
daemon off;
user nobody nogroup;
worker_processes 2;
pid $HERE/pid;
events {}
http {
  access_log off;
  client_body_temp_path $HERE/temporary; proxy_temp_path $HERE/temporary; fastcgi_temp_path $HERE/temporary;
  uwsgi_temp_path $HERE/temporary; scgi_temp_path $HERE/temporary;
  gzip on;
  gzip_types *;
  server { listen 127.0.0.1:$PORT reuseport; root $HERE; }
}
"""
APACHE = """
LoadModule mpm_MODEL_module /usr/lib/apache2/modules/mod_mpm_MODEL.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule deflate_module /usr/lib/apache2/modules/mod_deflate.so
ServerName localhost
Listen 127.0.0.1:$PORT
User nobody
Group nogroup
PidFile pid
ErrorLog log
DocumentRoot $HERE
SetOutputFilter DEFLATE
StartServers 2
ServerLimit 2
"""
APACHE_MODELS = {
    "prefork": "MaxRequestWorkers 2\nMinSpareServers 2\n",
    "event": "ThreadsPerChild 2\nMaxRequestWorkers 4\nMinSpareThreads 4\n",
}
LIGHTTPD = """
server.bind = "127.0.0.1"
server.port = $PORT
server.document-root = "$HERE"
server.upload-dirs = ("$HERE")
server.errorlog = "/dev/null"
server.username = "nobody"
server.groupname = "nogroup"
"""
HAPROXY = """
global
  user nobody
  group nogroup
  chroot $HERE
  nbthread 2
  maxconn 100
defaults
  mode http
  timeout client 30s
  timeout server 30s
  timeout connect 30s
frontend page
  bind 127.0.0.1:$PORT
  http-request return status 200 content-type text/plain file page.txt
"""


def server(name: str, command: str, processes: int, prepare: str = PAGE, **settings) -> Case:
    client = "python3 http_load.py /page.txt"
    return Case(
        name, command, r"\A200 \w+ \d{4,} \w+\n", client=client, processes=processes, prepare=prepare, **settings
    )


def nginx(name: str, **settings) -> Case:
    return server(
        name,
        "nginx -e stderr -p $HERE -c nginx.conf",
        3,
        files={"nginx.conf": NGINX},
        variables=LIBRARIES,
        stop=signal.SIGQUIT,
        needs_root=True,
        **settings,
    )


@each(
    nginx("nginx", quick=True),
    nginx("nginx:private-folder", private_folder=True),
    *(
        server(
            f"apache2:{model}",
            "apache2 -d $HERE -f apache.conf -D FOREGROUND",
            3,
            files={"apache.conf": APACHE.replace("MODEL", model) + limits},
            needs_root=True,
        )
        for model, limits in APACHE_MODELS.items()
    ),
    server(
        "lighttpd",
        "lighttpd -D -f lighttpd.conf -m $UNPACKED/usr/lib/lighttpd",
        1,
        files={"lighttpd.conf": LIGHTTPD},
        variables=LIBRARIES,
        stop=signal.SIGINT,
        needs_root=True,
    ),
    server(
        "haproxy",
        "haproxy -db -f haproxy.conf",
        1,
        files={"haproxy.conf": HAPROXY},
        prepare="seq 2000 > page.txt",
        variables=LIBRARIES,
        stop=signal.SIGUSR1,
        errors=r"(?m)^(?!.*Proxy \S+ stopped).+",
        may_step_aside="its new root hides the recording",
        needs_root=True,
    ),
    server("gunicorn", "$VENV/bin/gunicorn -b 127.0.0.1:$PORT -w 2 --log-level warning web_app", 3),
    server("gunicorn:gevent", "$VENV/bin/gunicorn -b 127.0.0.1:$PORT -w 2 -k gevent --log-level warning web_app", 3),
    server(
        "uvicorn",
        "$VENV/bin/uvicorn --port $PORT --host 127.0.0.1 --loop uvloop --lifespan off --log-level warning"
        " web_app:asynchronous",
        1,
        stop=signal.SIGINT,
    ),
    server(
        "uwsgi",
        "$CONDA/bin/uwsgi --http-socket 127.0.0.1:$PORT --master --processes 2 --threads 2 --die-on-term"
        " --logto log --wsgi-file web_app.py",
        3,
    ),
)
def test_web_server(hosts, case, mode):
    hosts.check(case, mode)
