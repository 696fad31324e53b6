// See service.c.
using System.Diagnostics;
using Microsoft.ML.OnnxRuntime;

namespace Shop;

internal static class Service
{
    private const int Large = 1 << 16;
    private const int Small = 64;
    private static readonly List<OrtValue> Warm = new();
    private static readonly List<OrtValue> Kept = new();
    private static readonly InferenceSession Session = new(Environment.GetCommandLineArgs()[1]);
    private static long served;
    private static long failed;
    private static long longest;

    private static OrtValue Filled(int length)
    {
        float[] values = new float[length];
        Array.Fill(values, 1);
        return OrtValue.From(values);
    }

    private static OrtValue Infer(int length)
    {
        using OrtValue input = Filled(length);
        OrtValue output = Session.Run(input); // inferred
        Interlocked.Add(ref failed, output.First == 2 ? 0 : 1);
        return output;
    }

    private static void Serve(string mode)
    {
        var sinceLast = Stopwatch.StartNew();
        var sinceRound = Stopwatch.StartNew();
        for (int rounds = 0; ; Interlocked.Increment(ref served))
        {
            Thread.Sleep(2);
            Infer(Small).Dispose();
            longest = Math.Max(longest, sinceLast.Elapsed.Ticks / 10);
            sinceLast.Restart();
            if (sinceRound.ElapsedMilliseconds < 50)
            {
                continue;
            }

            sinceRound.Restart();
            if (mode == "leak" && rounds < 2000)
            {
                Kept.Add(Infer(Large));
            }

            if (mode == "turnover")
            {
                Warm[rounds % Warm.Count].Dispose();
                Warm[rounds % Warm.Count] = Filled(Large);
            }

            rounds++;
        }
    }

    private static void Main(string[] arguments)
    {
        Infer(Small).Dispose();
        while (Warm.Count < 200)
        {
            Warm.Add(Filled(Large));
        }

        new Thread(() => Serve(arguments[1])) { IsBackground = true }.Start();
        new Thread(() => Serve("steady")) { IsBackground = true }.Start();
        while (Console.ReadLine() is not null)
        {
            Console.WriteLine($"{served} {failed} {Interlocked.Exchange(ref longest, 0)}");
        }
    }
}
