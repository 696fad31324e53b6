"""Databases, embedded or under load on loopback."""

import os
import signal

from hosting import Case, each

LIBRARIES = {"LD_LIBRARY_PATH": "$UNPACKED_LIBRARIES"}
ROOT = os.geteuid() == 0

SQLITE = """
CREATE TABLE rows AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
  SELECT i, printf('%0100d', i * 7919 % 200003) AS text FROM n;
CREATE INDEX by_text ON rows(text);
SELECT count(DISTINCT text), length(group_concat(text)) FROM rows;
"""
DUCKDB = """
import duckdb
print(duckdb.sql("SELECT count(*) FROM (SELECT md5(i::text) FROM range(1000000) t(i) GROUP BY ALL)").fetchall())
"""
REDIS_LOAD = """
ask() { redis-cli -h 127.0.0.1 -p $PORT "$@"; }
ask debug populate 40000 key 200
ask bgsave
redis-benchmark -h 127.0.0.1 -p $PORT -t incr,lpush -d 1000 -n 5000 -c 8 -q > /dev/null
while [[ $(ask info persistence) == *rdb_bgsave_in_progress:1* ]]; do sleep 0.05; done
ask info persistence | grep rdb_last_bgsave_status
ask debug digest
"""
MEMCACHED_LOAD = """
import os, socket, time, zlib
checksum = 0
for number in range(40):
    with socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))) as connection:
        for key in range(20):
            value = bytes([65 + key]) * (3000 * key + number)
            connection.sendall(b"set %d-%d 0 0 %d noreply\\r\\n%b\\r\\n" % (number, key, len(value), value))
        connection.sendall(b"get %d-7 0-19\\r\\nquit\\r\\n" % number)
        answer = connection.makefile("rb").read()
    checksum = zlib.crc32(answer, checksum)
    time.sleep(0.025)
print(len(answer), checksum)
"""
# PostgreSQL refuses to run as root, and another user may be unable to read the cache.
NOT_ROOT = "unshare --map-user=1 --map-group=1" if ROOT else ""
POSTGRES_LOAD = """
export PATH=$CONDA/bin:$PATH PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=test PGDATABASE=postgres
until pg_isready -q; do sleep 0.05; done
pgbench --initialize --quiet 2> /dev/null
echo "SELECT length(string_agg(filler, '')) FROM pgbench_accounts WHERE aid < 9000; SELECT pg_sleep(0.01)" > large.sql
pgbench --client 2 --transactions 120 --random-seed 1 --builtin tpcb-like --file large.sql 2>&1 | grep 'actually'
psql -Atc 'SELECT count(*), sum(abalance) = (SELECT sum(delta) FROM pgbench_history) FROM pgbench_accounts'
"""
MARIADB_LOAD = """
ask() { mariadb --no-defaults -h 127.0.0.1 -P $PORT -N -e "$1"; }
ask 'CREATE DATABASE d; USE d;
  CREATE TABLE t (i INT PRIMARY KEY, text TEXT) SELECT seq i, md5(seq) text FROM seq_1_to_30000'
for n in 1 2 3 4; do ask 'SELECT count(DISTINCT text), sleep(0.3) FROM d.t' & done
wait
"""


@each(
    Case("sqlite3", "sqlite3 rows.db '.read work.sql'", r"^200000\|", {"work.sql": SQLITE}, quick=True),
    Case("duckdb", "$VENV/bin/python work.py", "1000000", {"work.py": DUCKDB}, recorded="work.py"),
    Case(
        "redis",
        "redis-server --bind 127.0.0.1 --port $PORT --save '' --logfile log --io-threads 2"
        " --enable-debug-command local",
        r"status:ok\s+[0-9a-f]{40}",
        variables=LIBRARIES,
        client=REDIS_LOAD,
    ),
    Case(
        "memcached",
        "memcached --listen 127.0.0.1 --port $PORT --user nobody --threads 2",
        r"^\d{5} \d+",
        {"client.py": MEMCACHED_LOAD},
        variables=LIBRARIES,
        client="python3 client.py",
    ),
    Case(
        "postgres",
        "$CONDA/bin/postgres -D data -h 127.0.0.1 -p $PORT -k '' -c fsync=off -c log_min_messages=panic",
        r"240/240\n100000\|t",
        prepare=f"{NOT_ROOT} $CONDA/bin/initdb --no-sync --auth trust --username test data",
        around=NOT_ROOT,
        client=POSTGRES_LOAD,
        stop=signal.SIGINT,
        processes=3,
    ),
    Case(
        "mariadbd",
        "mariadbd --no-defaults --basedir=$UNPACKED/usr --datadir=$HERE/data --bind-address=127.0.0.1 --port=$PORT"
        " --socket=$HERE/socket --skip-grant-tables --skip-name-resolve --innodb-log-file-size=8M"
        " --table-open-cache=20 --log-error=log" + (" --user=root" if ROOT else ""),
        r"(30000\t0\n){4}",
        prepare="mkdir data",
        variables=LIBRARIES,
        client=MARIADB_LOAD,
        slow=True,
    ),
)
def test_database(hosts, case, mode):
    hosts.check(case, mode)
