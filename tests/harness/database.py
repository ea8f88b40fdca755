"""A gate's database, for the tests that look behind its back. `sql` takes `?` for parameters on both."""

import sqlite3
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import psycopg

from harness.names import unique


class SqliteDatabase:
    kind = "sqlite"

    def __init__(self, file):
        self.file, self.url = file, f"sqlite:{file}"

    def connect(self):
        return closing(sqlite3.connect(self.file, timeout=30, isolation_level=None))

    def sql(self, statement, *parameters):
        with self.connect() as connection:
            return connection.execute(statement, parameters).fetchall()

    def tables(self):
        """But for the virtual ones, whose bytes are in other tables."""
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 ORDER BY name"
        return [name for (name,) in self.sql(query)]


class PostgresDatabase:
    """An empty database on the server at `server_url`, dropped on exit."""

    kind = "postgres"

    def __init__(self, server_url):
        self.server_url, self.name = server_url, unique("visto_")
        self.url = urlsplit(server_url)._replace(path=f"/{self.name}").geturl()

    def __enter__(self):
        self.on_server(f"CREATE DATABASE {self.name}")
        return self

    def __exit__(self, *_):
        self.on_server(f"DROP DATABASE {self.name} WITH (FORCE)")

    def on_server(self, statement):
        with psycopg.connect(self.server_url, autocommit=True) as connection:
            connection.execute(statement)

    def connect(self):
        return psycopg.connect(self.url, autocommit=True, options="-c search_path=visto")

    def sql(self, statement, *parameters):
        with self.connect() as connection:
            cursor = connection.execute(statement.replace("?", "%s"), parameters or None)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def locked(self, table, mode):
        """Gives a function that tells whether anyone is waiting for the lock."""
        waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = ?::regclass AND database = "
        waiting += "(SELECT oid FROM pg_database WHERE datname = current_database())"
        with self.connect() as connection, connection.transaction():
            connection.execute(f"LOCK TABLE {table} IN {mode} MODE")
            yield lambda: bool(self.sql(waiting, table))

    def tables(self):
        return [name for (name,) in self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'visto' ORDER BY 1")]


def everything_in(database):
    """Every row of every table, as text to search."""
    return repr({table: database.sql(f"SELECT * FROM {table}") for table in database.tables()})
