using System;
using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;

/// <summary>Lets the agent ask for the calling thread's C# frames. The runtime requires this name and no namespace.</summary>
internal static class StartupHook
{
    private const string Agent = "libtenure-agent.so";
    private const int Depth = 256;
    // Of GCKind.
    private const int AnyCollection = 0;
    private const int FullCollection = 2;

    private static readonly Walker Callback = Walk;
    private static readonly Action Collector = Collect;
    private static readonly Replacer DelegateReplacer = ReplaceDelegates;
    // Weak, so that a collectible assembly can still be unloaded.
    private static readonly ConditionalWeakTable<MethodBase, Method> Known = new();
    // Public since .NET 6, which is later than what this is compiled against.
    private static readonly Action<int>? SetLastError = (Action<int>?)typeof(Marshal)
        .GetMethod("SetLastPInvokeError")?.CreateDelegate(typeof(Action<int>));
    // Likewise since .NET 5.
    private static readonly Type? CollectionKind = typeof(GC).Assembly.GetType("System.GCKind");
    private static readonly MethodInfo? DescribeCollection =
        CollectionKind is null ? null : typeof(GC).GetMethod("GetGCMemoryInfo", new[] { CollectionKind });

    private delegate void Walker(IntPtr walk);

    private delegate void Replacer(IntPtr assemblyPrefix, IntPtr typeName, IntPtr replacement);

    public static void Initialize()
    {
        try
        {
            Attach(Marshal.GetFunctionPointerForDelegate(Callback));
            AppDomain.CurrentDomain.ProcessExit += (_, _) => Attach(IntPtr.Zero);
            AttachCollector(Marshal.GetFunctionPointerForDelegate(Collector));
            AppDomain.CurrentDomain.ProcessExit += (_, _) => AttachCollector(IntPtr.Zero);
            AttachReplacer(Marshal.GetFunctionPointerForDelegate(DelegateReplacer));
            AppDomain.CurrentDomain.ProcessExit += (_, _) => AttachReplacer(IntPtr.Zero);
            AllowWalksInMalloc();
            Survived(0);
            _ = new Sentinel();
        }
        catch (Exception)
        {
            // A child that dropped the agent but kept this hook: an exception here would end it.
        }
    }

    /// <summary>For a runtime that is running already, and too old to take a start-up hook now.</summary>
    public static int Enter(IntPtr arguments, int size)
    {
        Initialize();
        return 0;
    }

    private static void AllowWalksInMalloc()
    {
        FieldInfo? field = typeof(Thread).GetField("_DONT_USE_InternalThread", BindingFlags.Instance | BindingFlags.NonPublic);
        IntPtr thread = field?.GetValue(Thread.CurrentThread) is IntPtr found ? found : IntPtr.Zero;
        ShowCooperative(thread);
        ShowPreemptive(thread, Environment.Version.Major);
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
            // Last, because the sentinel may have told of a younger collection meanwhile.
            Survived(LeftBy(FullCollection));
        }
        catch (Exception)
        {
            // It must not unwind into the engine.
        }
    }

    /// <summary>The heap's size now would include all the garbage that the program has made since.</summary>
    private static long LeftBy(int kind)
    {
        object? latest = DescribeCollection?.Invoke(null, new[] { Enum.ToObject(CollectionKind!, kind) });
        return latest?.GetType().GetProperty("HeapSizeBytes")?.GetValue(latest) is long size
            && latest.GetType().GetProperty("FragmentedBytes")?.GetValue(latest) is long free
            ? size - free
            : GC.GetTotalMemory(forceFullCollection: false);
    }

    private static void ReplaceDelegates(IntPtr assemblyPrefix, IntPtr typeName, IntPtr replacement)
    {
        const BindingFlags Statics = BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic;
        try
        {
            foreach (Assembly assembly in AppDomain.CurrentDomain.GetAssemblies())
            {
                bool isWanted = assembly.FullName.StartsWith(Marshal.PtrToStringUTF8(assemblyPrefix), StringComparison.Ordinal);
                FieldInfo[]? fields = isWanted ? assembly.GetType(Marshal.PtrToStringUTF8(typeName))?.GetFields(Statics) : null;
                foreach (FieldInfo field in fields ?? Array.Empty<FieldInfo>())
                {
                    if (!field.IsInitOnly && field.FieldType.IsSubclassOf(typeof(Delegate)) && field.GetValue(null) is Delegate bound)
                    {
                        IntPtr hook = Replacement(replacement, Marshal.GetFunctionPointerForDelegate(bound));
                        field.SetValue(null, hook == IntPtr.Zero ? bound : Marshal.GetDelegateForFunctionPointer(hook, field.FieldType));
                    }
                }
            }
        }
        catch (Exception)
        {
            // It must not unwind into the agent.
        }
    }

    private static void Walk(IntPtr walk)
    {
        int lastError = Marshal.GetLastWin32Error();
        try
        {
            var trace = new StackTrace(fNeedFileInfo: false);
            for (int at = 0, added = 0; at < trace.FrameCount && added < Depth; at++)
            {
                StackFrame frame = trace.GetFrame(at);
                MethodBase? method = frame.GetMethod();
                if (method?.DeclaringType is null || method.DeclaringType == typeof(StartupHook))
                {
                    continue;
                }

                Method known = Known.GetValue(method, key => new Method(key));
                AddFrame(walk, known.Name, known.Assembly, known.Version, known.Token, frame.GetILOffset(), frame.GetNativeOffset());
                added++;
            }
        }
        catch (ThreadInterruptedException)
        {
            // It was meant for the program's next wait.
            Thread.CurrentThread.Interrupt();
        }
        catch (Exception)
        {
            // It must not unwind into the engine. The stack is then cut short.
        }
        finally
        {
            SetLastError?.Invoke(lastError);
        }
    }

    private static byte[] Utf8(string text) => Encoding.UTF8.GetBytes(text + "\0");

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

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_replacer")]
    private static extern void AttachReplacer(IntPtr replacer);

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_replacement")]
    private static extern IntPtr Replacement(IntPtr replacement, IntPtr function);

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_survived")]
    private static extern void Survived(long bytes);

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_cooperative")]
    [SuppressGCTransition]
    private static extern void ShowCooperative(IntPtr thread);

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_preemptive")]
    private static extern void ShowPreemptive(IntPtr thread, int version);

    [DllImport(Agent, EntryPoint = "tenure_private_dotnet_frame")]
    private static extern void AddFrame(
        IntPtr walk, byte[] function, byte[] assembly, long version, int token, int ilOffset, int codeOffset);

    /// <summary>Each collection finalizes one, which leaves the next.</summary>
    private sealed class Sentinel
    {
        ~Sentinel()
        {
            try
            {
                _ = new Sentinel();
                Survived(LeftBy(AnyCollection));
            }
            catch (Exception)
            {
                // An exception in a finalizer would end the program.
            }
        }
    }

    private sealed class Method
    {
        public Method(MethodBase method)
        {
            Module module = method.Module;
            string path = module.Assembly.IsDynamic ? "" : module.Assembly.Location;
            bool isBundled = path.Length == 0 && !module.Assembly.IsDynamic;
            Name = Utf8(NameOf(method));
            Assembly = Utf8(isBundled ? AppContext.BaseDirectory + module.ScopeName : path);
            Version = BitConverter.ToInt64(module.ModuleVersionId.ToByteArray(), 0);
            Token = method.MetadataToken;
        }

        public byte[] Name { get; }

        public byte[] Assembly { get; }

        public long Version { get; }

        public int Token { get; }
    }
}

namespace System.Runtime.InteropServices
{
    /// <summary>The runtime knows this by its name. .NET Standard lacks it.</summary>
    [AttributeUsage(AttributeTargets.Method)]
    internal sealed class SuppressGCTransitionAttribute : Attribute
    {
    }
}
