using System.Runtime.CompilerServices;

namespace Framework;

internal static class Pipeline
{
    [MethodImpl(MethodImplOptions.NoOptimization | MethodImplOptions.NoInlining)]
    public static void Run(int depth, Action handler)
    {
        if (depth == 0)
        {
            handler();
        }
        else
        {
            Run(depth - 1, handler);
        }
    }
}
