using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Threading;

/// <summary>Lets the agent ask for the calling thread's C# frames. The runtime requires this name and no namespace.</summary>
internal static class StartupHook
{
    private const string Agent = "libtenure-agent.so";
    private const int Depth = 256;

    private static readonly Walker Callback = Walk;
    private static readonly Action Collector = Collect;
    // By method and IL offset. The runtime ships these dictionaries compiled; one with a tuple for its key it does not.
    private static readonly Dictionary<MethodBase, Dictionary<int, Place>> Places = new();

    private delegate void Walker(IntPtr frames);

    public static void Initialize()
    {
        try
        {
            Attach(Marshal.GetFunctionPointerForDelegate(Callback));
            AppDomain.CurrentDomain.ProcessExit += (_, _) => Attach(IntPtr.Zero);
            AttachCollector(Marshal.GetFunctionPointerForDelegate(Collector));
            AppDomain.CurrentDomain.ProcessExit += (_, _) => AttachCollector(IntPtr.Zero);
        }
        catch (Exception)
        {
            // A child that dropped the agent but kept this hook: an exception here would end it.
        }
    }

    private static void Collect()
    {
        try
        {
            GC.Collect();
            // A finalizer may need a lock that this thread holds, so the wait has an end.
            var waiter = new Thread(GC.WaitForPendingFinalizers) { IsBackground = true };
            waiter.Start();
            waiter.Join(1000);
        }
        catch (Exception)
        {
            // It must not unwind into the engine.
        }
    }

    private static void Walk(IntPtr frames)
    {
        try
        {
            var trace = new StackTrace(fNeedFileInfo: false);
            StackTrace? withLines = null;
            for (int at = 0, added = 0; at < trace.FrameCount && added < Depth; at++)
            {
                StackFrame frame = trace.GetFrame(at);
                MethodBase? method = frame.GetMethod();
                if (method?.DeclaringType is null || method.DeclaringType == typeof(StartupHook))
                {
                    continue;
                }

                Place? place = Recall(method, frame.GetILOffset());
                if (place is null)
                {
                    // Reading the PDB costs several times the walk, so it is done once for each place.
                    withLines ??= new StackTrace(fNeedFileInfo: true);
                    StackFrame located = withLines.GetFrame(at);
                    Assembly assembly = method.Module.Assembly;
                    string source = assembly.IsDynamic ? "" : assembly.Location;
                    place = new Place(NameOf(method), located.GetFileName() ?? "", located.GetFileLineNumber(), source);
                    Remember(method, frame.GetILOffset(), place);
                }

                AddFrame(frames, place.Function, place.File, place.Line, place.Source);
                added++;
            }
        }
        catch (Exception)
        {
            // It must not unwind into the engine. The stack is then cut short.
        }
    }

    private static Place? Recall(MethodBase method, int offset)
    {
        lock (Places)
        {
            return Places.TryGetValue(method, out var known) && known.TryGetValue(offset, out Place? place) ? place : null;
        }
    }

    private static void Remember(MethodBase method, int offset, Place place)
    {
        lock (Places)
        {
            if (Places.TryGetValue(method, out var known))
            {
                known[offset] = place;
            }
            else if (!method.Module.Assembly.IsDynamic && Places.Count < 100_000)
            {
                Places[method] = new() { [offset] = place };
            }
        }
    }

    private static string NameOf(MethodBase method)
    {
        Type type = method.DeclaringType;
        string name = method.Name;
        // The body of an async method or iterator is "<Name>d__3.MoveNext", in a class nested in the user's.
        if (name == "MoveNext" && type.Name.StartsWith('<') && type.DeclaringType is not null)
        {
            name = type.Name[1..type.Name.LastIndexOf('>')];
            type = type.DeclaringType;
        }

        return $"{type.FullName?.Replace('+', '.') ?? type.Name}.{name}";
    }

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_attach")]
    private static extern void Attach(IntPtr walker);

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_collector")]
    private static extern void AttachCollector(IntPtr collector);

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_frame")]
    private static extern void AddFrame(
        IntPtr frames, [MarshalAs(UnmanagedType.LPUTF8Str)] string function,
        [MarshalAs(UnmanagedType.LPUTF8Str)] string file, int line, [MarshalAs(UnmanagedType.LPUTF8Str)] string source);

    private sealed class Place
    {
        public Place(string function, string file, int line, string source) =>
            (Function, File, Line, Source) = (function, file, line, source);

        public string Function { get; }

        public string File { get; }

        public int Line { get; }

        public string Source { get; }
    }
}
