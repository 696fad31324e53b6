// A heap of so many objects, 64 MiB of native memory under a static dictionary, and a thread that serves requests.
using System.Globalization;
using System.Runtime.InteropServices;

namespace Benchmark;

internal sealed record Session(IntPtr State);

internal sealed record Row(Row? Other, long[] Values);

internal static class Heap
{
    private static readonly Dictionary<int, Session> Sessions = new();
    private static readonly List<Row> Rows = new();

    private static void Serve()
    {
        for (int request = 0; ; request++)
        {
            Rows[request % Rows.Count] = new Row(null, new long[2]);
            Sessions[request % 64] = Sessions[request % 64] with { };
            Thread.Sleep(1);
        }
    }

    private static void Main(string[] arguments)
    {
        for (int at = 0; at < int.Parse(arguments[0], CultureInfo.InvariantCulture) / 2; at++)
        {
            Rows.Add(new Row(at == 0 ? null : Rows[at / 2], new long[2]));
        }

        for (int at = 0; at < 64; at++)
        {
            Sessions[at] = new Session(Marshal.AllocHGlobal(1 << 20));
        }

        new Thread(Serve) { IsBackground = true }.Start();
        Console.WriteLine(Environment.ProcessId);
        Console.Read();
    }
}
