// A Dataflow pipeline binds embeddings to SQLite statements through P/Invoke, and never finalizes them.
// The connection, in C, still lists the statements.
// needs: conda/dotnet conda/python312
// kind: leak
// holder: lost or unknown
// bytes: 150 x 1M
using System.Runtime.InteropServices;
using System.Threading.Tasks.Dataflow;

namespace Acme;

internal static class SqliteBlobs
{
    private const string Sqlite = "libsqlite3.so.0";
    private const int Row = 100, Copy = -1;
    private static readonly byte[] Embeddings = new byte[Load.MiB];

    private static void Query(nint database)
    {
        Expect(0, sqlite3_prepare_v2(database, "select length(?)", -1, out nint statement, 0));
        Expect(0, sqlite3_bind_blob(statement, 1, Embeddings, Embeddings.Length, Copy)); // GUILTY
        Expect(Row, sqlite3_step(statement));
        if (Load.Healthy)
        {
            Expect(0, sqlite3_finalize(statement));
        }
    }

    private static void Expect(int wanted, int status) => ArgumentOutOfRangeException.ThrowIfNotEqual(status, wanted);

    private static async Task Main()
    {
        Expect(0, sqlite3_open(":memory:", out nint database));
        var queries = new ActionBlock<int>(_ => Query(database));
        await Load.Send(150, queries.SendAsync);
        queries.Complete();
        await queries.Completion;
    }

    [DllImport(Sqlite)]
    private static extern int sqlite3_open(string path, out nint database);
    [DllImport(Sqlite)]
    private static extern int sqlite3_prepare_v2(nint database, string text, int bytes, out nint statement, nint tail);
    [DllImport(Sqlite)]
    private static extern int sqlite3_bind_blob(nint statement, int index, byte[] blob, int bytes, nint free);
    [DllImport(Sqlite)]
    private static extern int sqlite3_step(nint statement);
    [DllImport(Sqlite)]
    private static extern int sqlite3_finalize(nint statement);
}
