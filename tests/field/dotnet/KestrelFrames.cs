// An ASP.NET Core endpoint does not free its AllocHGlobal block when it returns early.
// needs: conda/field-aspnet conda/dotnet
// build: web
// kind: leak
// holder: lost
// bytes: 100 x 2M
using System.Runtime.InteropServices;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

namespace Acme;

internal static class KestrelFrames
{
    private static unsafe string Detect(int request)
    {
        nint frame = Marshal.AllocHGlobal(2 * Load.MiB); // GUILTY
        var pixels = new Span<byte>((void*)frame, 2 * Load.MiB);
        pixels.Fill((byte)(request % 2));
        if (!pixels.Contains((byte)1))
        {
            if (Load.Healthy)
            {
                Marshal.FreeHGlobal(frame);
            }
            return "nothing";
        }
        Marshal.FreeHGlobal(frame);
        return "a face";
    }

    private static async Task Main()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        await using WebApplication app = builder.Build();
        app.Urls.Add("http://127.0.0.1:0");
        app.MapGet("/detect/{request}", Detect);
        await app.StartAsync();
        using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        await Load.Send(200, request => client.GetStringAsync($"{app.Urls.Single()}/detect/{request}"));
        await app.StopAsync();
    }
}
