namespace Tenure.Tool;

/// <summary>Replaces this process with the command that the assembly carries.</summary>
internal static unsafe class Launcher
{
    private const int Failed = 125;
    private const int LongestSocketPath = 107;

    private static int Main(string[] arguments)
    {
        try
        {
            string command = Path.Combine(Installation.Unpack(Build()), "bin/tenure");
            RemoveDiagnosticFiles();
            Exec(command, arguments.Length);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException or PlatformNotSupportedException)
        {
            Console.Error.WriteLine($"tenure: {error.Message}");
        }
        return Failed;
    }

    private static string Build() => RuntimeInformation.ProcessArchitecture switch
    {
        Architecture.X64 when OperatingSystem.IsLinux() => "linux-x86_64/",
        Architecture.Arm64 when OperatingSystem.IsLinux() => "linux-aarch64/",
        _ => throw new PlatformNotSupportedException("it runs only on Linux, on x86-64 and aarch64"),
    };

    /// <summary>The runtime removes these as it exits, which it will not do.</summary>
    private static void RemoveDiagnosticFiles()
    {
        string status = File.ReadAllText("/proc/self/stat");
        string startTime = status[(status.LastIndexOf(')') + 2)..].Split(' ')[19];
        string key = $"{Environment.ProcessId}-{startTime}";
        foreach (string name in new[] { $"dotnet-diagnostic-{key}-socket", $"clr-debug-pipe-{key}-in", $"clr-debug-pipe-{key}-out" })
        {
            string path = Path.Combine(Path.GetTempPath(), name);
            // The runtime cuts a socket's path short.
            if (name.EndsWith("socket", StringComparison.Ordinal) && path.Length > LongestSocketPath)
            {
                path = path[..LongestSocketPath];
            }
            if (path.Contains(key, StringComparison.Ordinal) && File.Exists(path))
            {
                File.Delete(path);
            }
        }
    }

    /// <summary>Passes on the last words of the command line itself, since decoding loses what is not UTF-8.</summary>
    private static void Exec(string command, int count)
    {
        byte[] line = File.ReadAllBytes("/proc/self/cmdline");
        int[] starts = Enumerable.Range(0, line.Length).Where(at => at == 0 || line[at - 1] == 0).TakeLast(count).ToArray();
        var words = new byte*[count + 2];
        fixed (byte* name = Libc.Text("tenure"), text = line)
        fixed (byte** list = words)
        {
            words[0] = name;
            for (int index = 0; index < count; index++)
            {
                words[index + 1] = text + starts[index];
            }
            // The runtime ignores this signal, and the watched program would inherit that.
            Libc.signal(Libc.BrokenPipe, IntPtr.Zero);
            Libc.Check(Libc.execv(Libc.Text(command), list), $"cannot run {command}");
        }
    }
}
