using System.Diagnostics;

namespace Acme;

/// <summary>The traffic of a pair: a fixed number of requests, spread over six seconds.</summary>
internal static class Load
{
    public const int MiB = 1 << 20;
    public static readonly bool Healthy = Environment.GetEnvironmentVariable("TWIN") == "healthy";

    public static string Model(string name) => Path.Join(Environment.GetEnvironmentVariable("MODELS"), name);

    public static Task Run(int requests, Action<int> handler) =>
        Send(requests, request => Task.Run(() => handler(request)));

    public static async Task Send(int requests, Func<int, Task> handler)
    {
        var clock = Stopwatch.StartNew();
        for (int request = 0; request < requests; request++)
        {
            await handler(request);
            await Task.Delay((int)Math.Max(0, 6000 * (request + 1) / requests - clock.ElapsedMilliseconds));
        }
        await Task.Delay(500);
    }
}
