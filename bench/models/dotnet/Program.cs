// llama.cpp under Models or a home-made cache. run.py explains the arguments.
using System.Diagnostics;
using System.Globalization;
using Serve;
using Tenure;

if (args[0] == "warm")
{
    Console.WriteLine(WarmLease());
    return;
}
string[] files = args[3..];
using Models<Chat>? models = args[0] == "models" ? new(args[1]) : null;
foreach (string file in files)
{
    models?.Add(file, () => new Chat(file), new ModelOptions { File = file });
}
var cache = new List<(string File, Chat Chat)>();
int failures = 0;
Thread[] threads = File.ReadAllLines(args[2]).Select(line => new Thread(() => Replay(line))).ToArray();
using (var first = new Chat(files[0]))
{
    first.Run();
}
Space.Host.Purge();
GC.Collect();
Console.WriteLine("ready");
Console.Read();
Array.ForEach(threads, thread => thread.Start());
Array.ForEach(threads, thread => thread.Join());
Console.WriteLine($"{Chat.Loads - 1} {failures} {Chat.StaleUses} {models?.Stats().Failures ?? 0}");
Console.Read();

Chat Cached(string file)
{
    lock (cache)
    {
        Chat chat = cache.Find(entry => entry.File == file).Chat ?? new Chat(file);
        cache.Remove((file, chat));
        cache.Add((file, chat));
        if (cache.Count > files.Length / 3)
        {
            cache[0].Chat.Dispose();
            cache.RemoveAt(0);
        }
        return chat;
    }
}

void Replay(string line)
{
    var clock = Stopwatch.StartNew();
    foreach (string request in line.Split(' '))
    {
        int[] fields = Array.ConvertAll(request.Split(':'), field => int.Parse(field, CultureInfo.InvariantCulture));
        Thread.Sleep((int)Math.Max(0, fields[0] - clock.ElapsedMilliseconds));
        try
        {
            using ModelLease<Chat>? lease = models?.Lease(files[fields[1]]);
            Chat chat = lease?.Model ?? Cached(files[fields[1]]);
            chat.Run();
            Thread.Sleep(fields[2]);
            chat.Run();
        }
        catch (Exception error)
        {
            Interlocked.Increment(ref failures);
            Console.Error.Write(models is null ? "" : $"{error}\n");
        }
    }
}

static double WarmLease()
{
    using var models = new Models<object>("1G");
    models.Add("tenant", () => new object());
    long best = long.MaxValue;
    for (int round = 0; round < 1000; round++)
    {
        long began = Stopwatch.GetTimestamp();
        for (int count = 0; count < 5000; count++)
        {
            using ModelLease<object> lease = models.Lease("tenant");
            GC.KeepAlive(lease.Model);
        }
        best = Math.Min(best, Stopwatch.GetTimestamp() - began);
    }
    return best * 1e9 / Stopwatch.Frequency / 5000;
}
