from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("contracts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="tool",
            name="origin",
            field=models.TextField(
                choices=[("files", "a file"), ("runner", "a runner"), ("mcp", "`oncely mcp add`")],
                default="files",
            ),
        ),
        migrations.AddField(
            model_name="tool",
            name="retired_at",
            field=models.DateTimeField(null=True),
        ),
    ]
