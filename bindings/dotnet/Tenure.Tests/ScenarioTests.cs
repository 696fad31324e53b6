using System.Globalization;
using System.Text.RegularExpressions;

namespace Tenure.Tests;

/// <summary>Runs tests/scenarios/lifetimes.txt, whose top explains it.</summary>
internal sealed class ScenarioTests : IDisposable
{
    private readonly Dictionary<string, Owner> things = new() { ["top"] = new Scope("top") };
    private readonly Dictionary<string, Lease> leases = new();
    private readonly List<string> destroyed = new();

    public static void EveryStepHasItsOutcome()
    {
        ScenarioTests? scenario = null;
        int number = 0;
        foreach (string line in File.ReadLines(Environment.GetEnvironmentVariable("SCENARIOS")!))
        {
            number++;
            if (line.StartsWith("scenario ", StringComparison.Ordinal))
            {
                scenario?.Dispose();
                scenario = new ScenarioTests();
            }
            else if (line.Length > 0 && line[0] != '#')
            {
                string[] sides = line.Split(" -> ");
                Equal(sides.ElementAtOrDefault(1) ?? "OK", scenario!.Outcome(sides[0].Split(' ')), $"line {number}, \"{sides[0]}\",");
            }
        }
        True(scenario is not null);
        scenario!.Dispose();
    }

    public void Dispose() => things["top"].Dispose();

    private static string Shouted(Enum value) => Regex.Replace(value.ToString(), "(?<=.)(?=[A-Z])", "_").ToUpperInvariant();

    private static string Joined(IEnumerable<string> names) => string.Join(' ', names.DefaultIfEmpty("none"));

    private string Outcome(string[] words)
    {
        try
        {
            return Step(words);
        }
        catch (Exception error) when (error is ITenureError failure)
        {
            return Shouted(failure.Status);
        }
    }

    private string Step(string[] words)
    {
        string name = words.ElementAtOrDefault(1) ?? "";
        Owner Thing(int at) => things[words[at]];
        Scope ScopeAt(int at) => (Scope)Thing(at);
        NativeObject Object(int at) => (NativeObject)Thing(at);
        NativeBuffer Buffer(int at) => (NativeBuffer)Thing(at);
        long Number(int at) => long.Parse(words[at], CultureInfo.InvariantCulture);

        switch (words[0])
        {
            case "scope": things[name] = new Scope(name, owner: Thing(2)); break;
            case "allocate": things[name] = Thing(2).Allocate(Number(3), name); break;
            case "derive": things[name] = Object(2).Derive(Number(3), name); break;
            case "view": things[name] = Buffer(2).View(Number(3), Number(4), name); break;
            case "workspace": things[name] = new Workspace(name, new() { Size = Number(3) }, Thing(2)); break;
            case "adopt": things[name] = Thing(2).Adopt(new Disposable(() => Note(name)), name, Number(3)); break;
            case "lease": leases[name] = Object(2).Lease(); break;
            case "release": leases[name].Dispose(); break;
            case "retain": Object(1).Retain(Object(2)); break;
            case "unretain": Object(1).Unretain(Object(2)); break;
            case "move": Thing(1).MoveTo(Thing(2)); break;
            case "seal": ScopeAt(1).Seal(); break;
            case "unseal": ScopeAt(1).Unseal(); break;
            case "budget": ScopeAt(1).SetBudget(Number(2)); break;
            case "fill": Buffer(1).Fill((byte)Number(2)); break;
            case "collect": Buffer(1).Collect(); break;
            case "restore": Buffer(1).Restore(); break;
            case "reset": ((Workspace)Thing(1)).Reset(); break;
            case "unload": Thing(1).Unload(); break;
            case "close": return Shouted(Thing(1).Close());
            case "state": return Shouted(Thing(1).State);
            case "bytes": return $"{ScopeAt(1).LiveBytes}";
            case "why": return Joined(Thing(1).Why().Entries.Where(e => e.Role == Role.Retains).Select(e => e.Name).OrderBy(n => n, StringComparer.Ordinal));
            case "read":
                Span<byte> one = stackalloc byte[1];
                Buffer(1).Read(one, Number(2));
                return $"{one[0]}";
            case "destroyed":
                string names = Joined(destroyed);
                destroyed.Clear();
                return names;
            default: return "an unknown step";
        }
        return "OK";
    }

    private void Note(string name)
    {
        destroyed.Add(name);
        True(name != "faulty");
    }
}
